package workspace

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/hook"
)

var (
	handleHook = define("hook", nil, func(c *Call, r hook.Request) (hook.Answer, error) {
		return hook.Handle(c.Guard, c.Writer, r, func(path string) {
			if c.Daemon != nil {
				c.settled(path, func() {})
			}
		})
	})

	// Titles returns what each agent's session is about, where its hooks have told.
	Titles = define("titles", nil, func(c *Call, _ None) (map[identity.Actor]string, error) {
		return c.Guard.Sessions.Titles(), nil
	})

	// Running returns the agents that are at work, oldest first.
	Running = define("running", nil, func(c *Call, _ None) ([]identity.Entry, error) {
		return c.Guard.Sessions.Running(), nil
	})
)

// Report passes a harness's event to the guard of each workspace that it is about: that of its working
// directory, and those of the files that it names. It leaves alone a workspace that has not opted in.
func Report(event hook.Event) (answer hook.Answer, err error) {
	if event.Dir, err = filepath.Abs(event.Dir); err != nil {
		return answer, err
	}
	l := locator{}
	for _, place := range l.places(event) {
		ws := Open(place, identity.Label{})
		part, partErr := handleHook.Do(ws, hook.Request{Event: l.within(place, event), Root: place.Root})
		ws.Close()
		answer.Block = cmp.Or(answer.Block, part.Block)
		answer.Tell = strings.TrimSpace(answer.Tell + "\n\n" + part.Tell)
		err = errors.Join(err, partErr)
	}
	return answer, err
}

// locator remembers where each path of one event is.
type locator map[string]location

type location struct {
	Place
	path string
}

// locate joins the parts of a path, of which an absolute one replaces those before it, and finds its workspace. It does
// not clean the path, since ".." after a symlink has to be resolved on the disk.
func (l locator) locate(dirs ...string) location {
	name := ""
	for _, part := range dirs {
		if filepath.IsAbs(part) {
			name = part
		} else if part != "" {
			name += string(filepath.Separator) + part
		}
	}
	if _, known := l[name]; !known {
		at := location{Place: Place{Loose: true}}
		target, err := Resolve("", name)
		if stalled, ok := errors.AsType[*StalledError](err); ok {
			at.Place = Place{Root: stalled.Mountpoint, Stalled: true}
		} else if err == nil {
			at.Place, at.path = Locate(target.Key)
		}
		l[name] = at
	}
	return l[name]
}

// places returns the workspaces that an event is about, and that have opted in.
func (l locator) places(event hook.Event) (places []Place) {
	add := func(at location) {
		if !slices.Contains(places, at.Place) && at.OptedIn() {
			places = append(places, at.Place)
		}
	}
	add(l.locate(event.Dir))
	for _, c := range event.Calls {
		add(l.locate(event.Dir, c.Dir))
		for _, file := range c.Reads {
			add(l.locate(event.Dir, c.Dir, file))
		}
		for _, write := range c.Writes {
			add(l.locate(event.Dir, c.Dir, write.Path))
		}
	}
	return places
}

// within returns the event with the paths that one workspace knows it by.
func (l locator) within(place Place, event hook.Event) hook.Event {
	inside := func(parts ...string) string {
		if at := l.locate(parts...); at.Place == place {
			return at.path
		}
		return ""
	}
	local := event
	local.Dir = inside(event.Dir)
	local.Calls = nil
	for _, c := range event.Calls {
		own := hook.Call{ID: c.ID, Dir: inside(event.Dir, c.Dir), Command: c.Command, Output: c.Output}
		for _, file := range c.Reads {
			file = inside(event.Dir, c.Dir, file)
			if file != "" {
				own.Reads = append(own.Reads, file)
			}
		}
		if len(own.Reads) < len(c.Reads) {
			own.Output = "" // it may show another checkout's copy of a file, which proves nothing about this one
		}
		for _, write := range c.Writes {
			write.Path = inside(event.Dir, c.Dir, write.Path)
			if write.Path != "" {
				own.Writes = append(own.Writes, write)
			}
		}
		local.Calls = append(local.Calls, own)
	}
	return local
}
