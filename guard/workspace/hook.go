package workspace

import (
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/guard/hook"
	"github.com/dshfs/dshfs/identity"
)

// Report passes a harness's event to the guard of the workspace that it is about. Outside one it does nothing.
func Report(event hook.Event) (hook.Answer, error) {
	target, err := identity.Resolve("/", event.Dir)
	if err != nil || event.Mute || event.Kind == hook.Before || event.Kind == hook.End {
		return hook.Answer{}, err
	}
	place, _ := Locate(target.Key)
	if !place.Mounted() {
		return hook.Answer{}, nil
	}
	ws := Open(place, identity.Label{})
	defer ws.Close()
	var news []string
	refusals, err := Untold.Do(ws, None{})
	for _, r := range refusals {
		news = append(news, r.Brief(filepath.Join(ws.Root, r.Path)))
	}
	losses, _ := UntoldLosses.Do(ws, None{})
	for _, l := range losses {
		news = append(news, l.Brief(filepath.Join(ws.Root, l.Path)))
	}
	return hook.Answer{Tell: strings.Join(news, "\n\n")}, err
}
