//go:build !wasip1

package berth

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"berth.dev/sdk/internal/abi"
)

// Main is the last step of a plugin's build. Go's linker cannot write the section in which a module declares its
// hooks, so the plugin's package, run natively, adds it:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o bare.wasm .
//	go run . bare.wasm plugin.wasm
func Main() {
	if err := writeModule(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "berth:", err)
		os.Exit(1)
	}
}

func writeModule(paths []string) error {
	if len(paths) != 2 {
		return errors.New("usage: go run . BARE.wasm PLUGIN.wasm (or run make)")
	}
	declaration, err := declare(abi.Registered)
	if err != nil {
		return err
	}
	module, err := os.ReadFile(paths[0])
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(module, []byte("\x00asm")) {
		return fmt.Errorf("%s is not a WebAssembly module", paths[0])
	}
	// A custom section is a zero, its size, its name after the name's length, and its contents.
	section := "\x05berth" + declaration
	module = append(binary.AppendUvarint(append(module, 0), uint64(len(section))), section...)
	// A scheduler that watches the file must never see half of it.
	if err := os.WriteFile(paths[1]+".tmp", module, 0o644); err != nil {
		return err
	}
	return os.Rename(paths[1]+".tmp", paths[1])
}
