// Package berth is the SDK for writing a Berth scheduler plugin in Go.
//
// A plugin is a type that implements some of the hook interfaces, such as [FilterPlugin] and [ScorePlugin].
// A plugin's package is main, and has these two functions:
//
//	func init() { berth.Register(New, berth.Needs{}) }
//	func main() { berth.Main() }
//
// Package berthtest runs it under plain `go test`. docs/writing-a-plugin-in-go.md is a tutorial.
//
// # Keep nothing that a hook is given
//
// A [Node], a [Pod] and every other view reads the scheduler's memory in place, and so does each string and
// byte slice that a view returns. They are valid until the hook returns. Copy what goes into the cycle's state
// or the plugin's fields, as with [strings.Clone].
//
// # Failure
//
// A hook fails if it returns an [Error] or a status that it may not, panics, or passes its timeout or memory
// limit. The pod is retried later. A panic also destroys the instance, and its message appears on the pod.
//
// There are no files, network or real clock: use [Cycle.Now]. Goroutines run only while a hook does.
package berth
