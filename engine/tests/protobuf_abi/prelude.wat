;; The start of every test guest: all of the ABI's imports, and ways to report through the log.
(import "k8s.io/api" "node" (func $node (param i32 i32 i32 i32) (result i32)))
(import "k8s.io/api" "nodeList" (func $nodeList (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "get_config" (func $config (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "currentPod" (func $currentPod (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "targetPod" (func $targetPod (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "currentNodeName" (func $nodeName (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "filteredNodeList" (func $filtered (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "nodeToStatusMap" (func $statuses (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "nodeScoreList" (func $scores (param i32 i32) (result i32)))
(import "k8s.io/scheduler" "nodeImageStates" (func $images (param i32 i32 i32 i32) (result i32)))
(import "k8s.io/scheduler" "result.status_reason" (func $reason (param i32 i32)))
(import "k8s.io/scheduler" "result.node_names" (func $nodeNames (param i32 i32)))
(import "k8s.io/scheduler" "result.nominated_node_name" (func $nominate (param i32 i32)))
(import "k8s.io/scheduler" "result.normalized_score_list" (func $normalized (param i32 i32)))
(import "k8s.io/scheduler" "result.cluster_events" (func $clusterEvents (param i32 i32)))
(import "k8s.io/scheduler" "handle.eventrecorder.eventf" (func $eventf (param i32 i32)))
(import "k8s.io/scheduler" "handle.reject_waiting_pod" (func $reject (param i32 i32 i32 i32)))
(import "k8s.io/scheduler" "handle.get_waiting_pod" (func $waiting (param i32 i32 i32 i32)))
(import "k8s.io/klog" "severity" (func $severity (result i32)))
(import "k8s.io/klog" "log" (func $log (param i32 i32 i32)))
(import "k8s.io/klog" "logs" (func $logs (param i32 i32 i32 i32 i32)))
(import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "args_sizes_get" (func $argsSizes (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_get" (func $environ (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_sizes_get" (func $environSizes (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_res_get" (func $resolution (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "sock_accept" (func $accept (param i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))

;; 0: the buffer. 4096: scratch. 16384: string literals.
(memory (export "memory") 1)

(func $buffer (result i32 i32) (i32.const 0) (i32.const 2048))

(func $say (param $text i32) (param $len i32)
  (call $log (i32.const 0) (local.get $text) (local.get $len)))

;; Logs the start of the buffer as text.
(func $show (param $len i32) (call $say (i32.const 0) (local.get $len)))

;; Logs the start of the buffer with each half of a byte as a letter from `a` to `p`.
(func $dump (param $len i32) (local $at i32) (local $byte i32)
  (block $done (loop $next
    (br_if $done (i32.eq (local.get $at) (local.get $len)))
    (local.set $byte (i32.load8_u (local.get $at)))
    (i32.store16 offset=4096 (i32.shl (local.get $at) (i32.const 1))
      (i32.add (i32.const 0x6161) (i32.or
        (i32.shr_u (local.get $byte) (i32.const 4))
        (i32.shl (i32.and (local.get $byte) (i32.const 15)) (i32.const 8)))))
    (local.set $at (i32.add (local.get $at) (i32.const 1)))
    (br $next)))
  (call $say (i32.const 4096) (i32.shl (local.get $len) (i32.const 1))))

(func $number (param $value i32)
  (i32.store (i32.const 0) (local.get $value))
  (call $dump (i32.const 4)))

;; Logs the text followed by the current node's name.
(func $trace (param $text i32) (param $len i32)
  (memory.copy (i32.const 0) (local.get $text) (local.get $len))
  (call $show (i32.add (local.get $len) (call $nodeName (local.get $len) (i32.const 256)))))

;; The digit of a node named like `n1`.
(func $digit (result i32)
  (drop (call $nodeName (call $buffer)))
  (i32.sub (i32.load8_u (i32.const 1)) (i32.const 48)))

(func $pair (param $high i32) (param $low i32) (result i64)
  (i64.or (i64.shl (i64.extend_i32_u (local.get $high)) (i64.const 32)) (i64.extend_i32_u (local.get $low))))

;; Writes to standard error.
(func $print (param $text i32) (param $len i32)
  (i64.store (i32.const 4096) (call $pair (local.get $len) (local.get $text)))
  (drop (call $write (i32.const 2) (i32.const 4096) (i32.const 1) (i32.const 4104))))
