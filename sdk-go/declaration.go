//go:build !wasip1

package berth

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"berth.dev/sdk/internal/abi"
)

var hookInterfaces = []reflect.Type{
	reflect.TypeFor[PreEnqueuePlugin](),
	reflect.TypeFor[QueueSortPlugin](),
	reflect.TypeFor[PreFilterPlugin](),
	reflect.TypeFor[FilterPlugin](),
	reflect.TypeFor[AddPodPlugin](),
	reflect.TypeFor[RemovePodPlugin](),
	reflect.TypeFor[PostFilterPlugin](),
	reflect.TypeFor[PreScorePlugin](),
	reflect.TypeFor[ScorePlugin](),
	reflect.TypeFor[ReservePlugin](),
	reflect.TypeFor[UnreservePlugin](),
	reflect.TypeFor[PermitPlugin](),
	reflect.TypeFor[PreBindPlugin](),
	reflect.TypeFor[BindPlugin](),
	reflect.TypeFor[PostBindPlugin](),
	reflect.TypeFor[SignPlugin](),
	reflect.TypeFor[NodeGroupPlugin](),
	reflect.TypeFor[ChooseDevicesPlugin](),
	reflect.TypeFor[FormGroupPlugin](),
	reflect.TypeFor[ChooseVictimsPlugin](),
	reflect.TypeFor[QueueSharePlugin](),
	reflect.TypeFor[NormalizeScorePlugin](),
}

func init() { abi.Declare = declare }

// declare gives the text of the module's declaration. Go would pass over a hook with the wrong signature or
// receiver in silence, so that is an error here.
func declare(plugin *abi.Plugin) (string, error) {
	if plugin == nil {
		return "", errors.New("no plugin is registered: call berth.Register from init")
	}
	own := reflect.TypeOf(plugin.Zero)
	if own == nil {
		return "", errors.New("the factory must return the plugin's own type, and not an interface")
	}
	var hooks []string
	for _, hook := range hookInterfaces {
		method := hook.Method(0)
		_, isNamed := own.MethodByName(method.Name)
		_, isOnPointer := reflect.PointerTo(own).MethodByName(method.Name)
		switch name := strings.TrimSuffix(hook.Name(), "Plugin"); {
		case own.Implements(hook):
			// NormalizeScore runs within Score's call.
			if name != "NormalizeScore" {
				hooks = append(hooks, "hook "+name)
			}
		case isNamed:
			return "", fmt.Errorf("%v is not a %v: its %s must be a %v", own, hook, method.Name, method.Type)
		case isOnPointer:
			return "", fmt.Errorf("%s has a pointer receiver, so the factory must return *%v", method.Name, own)
		}
	}
	if hooks == nil {
		return "", fmt.Errorf("%v implements no hook", own)
	}
	return fmt.Sprintf("abi %d\n%s\n", abi.Version, strings.Join(append(hooks, plugin.Needs...), "\n")), nil
}
