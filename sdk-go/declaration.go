//go:build !wasip1

package berth

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"berth.dev/sdk/internal/abi"
)

func init() { abi.Declare = declare }

// declare gives the text of the module's declaration.
func declare(plugin *abi.Plugin) (string, error) {
	if plugin == nil {
		return "", errors.New("no plugin is registered: call berth.Register from init")
	}
	own := reflect.TypeOf(plugin.Zero)
	if own == nil {
		return "", errors.New("the factory must return the plugin's own type, and not an interface")
	}
	var hooks []string
	for number, spec := range abi.Hooks {
		if !spec.IsDeclared {
			continue
		}
		has, err := implements(own, hookInterfaces[number])
		if err != nil {
			return "", err
		}
		if has {
			hooks = append(hooks, "hook "+spec.Name)
		}
	}
	// NormalizeScore runs within Score's call, so it is checked but not declared.
	if _, err := implements(own, reflect.TypeFor[NormalizeScorePlugin]()); err != nil {
		return "", err
	}
	if hooks == nil {
		return "", fmt.Errorf("%v implements no hook", own)
	}
	return fmt.Sprintf("abi %d\n%s\n", abi.Version, strings.Join(append(hooks, plugin.Needs...), "\n")), nil
}

// implements reports whether a plugin's type has a hook. Go would pass over a method with the wrong signature or
// receiver in silence, so such a method is an error here.
func implements(own, hook reflect.Type) (bool, error) {
	method := hook.Method(0)
	_, isNamed := own.MethodByName(method.Name)
	_, isOnPointer := reflect.PointerTo(own).MethodByName(method.Name)
	switch {
	case own.Implements(hook):
		return true, nil
	case isNamed:
		return false, fmt.Errorf("%v is not a %v: its %s must be a %v", own, hook, method.Name, method.Type)
	case isOnPointer:
		return false, fmt.Errorf("%s has a pointer receiver, so the factory must return *%v", method.Name, own)
	}
	return false, nil
}
