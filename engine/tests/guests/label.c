// Keeps pods on the nodes that have one label, given in guestConfig as `key=value`.
#include <stdint.h>

__asm__(".section .custom_section.berth,\"\",@\n"
        ".ascii \"abi 1\\nhook Filter\\nevent NODE_ADDED\\nevent NODE_LABELS\\n\"\n"
        ".text\n");

typedef uint32_t u32;
typedef struct { const uint8_t *at; u32 len; } Text;
typedef struct {
    u32 hook; const uint8_t *snapshot;
    uint64_t cycle, source_cycle; int64_t now, queued_at;
    u32 pod, other_pod, store;
    const u32 *nodes; u32 node_count; int32_t *results;
    const uint8_t *input; u32 input_len;
    uint8_t *output; u32 output_capacity, output_len;
    int32_t status; int64_t values[4];
} Header;

static uint8_t config[512];
static Text key, value;

static u32 word(const uint8_t *at) { return at[0] | at[1] << 8 | at[2] << 16 | (u32)at[3] << 24; }

static Text string(const uint8_t *at) {
    u32 len = 0;
    if ((at[0] & 0xc0) == 0x80) return (Text){at + (int32_t)word(at + 4), (at[0] & 0x3f) | word(at) >> 8 << 6};
    while (len < 8 && at[len] != 0xff) len++;
    return (Text){at, len};
}

static int equal(Text a, Text b) {
    u32 i = 0;
    while (a.len == b.len && i < a.len && a.at[i] == b.at[i]) i++;
    return a.len == b.len && i == a.len;
}

// Writes the call's one Reason record, and gives a verdict that refers to it.
static int32_t verdict(Header *frame, int code, const char *reason, u32 len) {
    u32 head[3] = {4, 1, len};
    __builtin_memcpy(frame->output, head, 12);
    __builtin_memcpy(frame->output + 12, reason, len);
    frame->output_len = 12 + len;
    return 1 << 8 | code;
}
#define VERDICT(code, reason) verdict(frame, code, reason, sizeof reason - 1)

static int32_t configure(Header *frame) {
    u32 len = word(frame->input + 8), split = 0; // The first record is Config.
    if (len > sizeof config) return VERDICT(1, "it is too long");
    __builtin_memcpy(config, frame->input + 12, len);
    while (split < len && config[split] != '=') split++;
    if (split == len) return VERDICT(1, "write it as key=value");
    key = (Text){config, split};
    value = (Text){config + split + 1, len - split - 1};
    return 0;
}

static void filter(Header *frame) {
    int32_t rejection = VERDICT(3, "node(s) didn't have the label");
    for (u32 n = 0; n < frame->node_count; n++) {
        const uint8_t *row = frame->snapshot + frame->nodes[n];
        const uint8_t *labels = frame->snapshot + word(row + 84); // NodeRow.detail starts with them.
        const uint8_t *pair = labels + (int32_t)word(labels);
        frame->results[n] = rejection;
        for (u32 left = word(labels + 4); left > 0; left--, pair += 16)
            if (equal(string(pair), key) && equal(string(pair + 8), value)) frame->results[n] = 0;
    }
}

__attribute__((export_name("berth_call"))) void berth_call(Header *frame) {
    if (frame->hook == 0) frame->status = configure(frame);
    if (frame->hook == 6) filter(frame);
}
