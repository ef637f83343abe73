package delegate

import (
	"slices"

	"github.com/dshfs/dshfs/sessionlog"
)

// DeepSeek Harness, whose log format dsh shares, records a child with a descriptor in the child's own log, and not in
// the parent's. It lists a child with no descriptor as corrupt, so dsh writes one too.

const descriptorEvent = "subagent/descriptor"

// descriptor may have no other field: DeepSeek Harness refuses those that it does not know.
type descriptor struct {
	Version  int    `json:"version"`
	Mode     string `json:"mode"`
	Provider string `json:"provider"`
	Label    string `json:"label"`
}

func describe(child *sessionlog.Log, label string, fork bool) error {
	provider := "spawn"
	if fork {
		provider = "fork"
	}
	return child.Add(descriptorEvent, descriptor{2, "continuable", provider, label})
}

// adopt adds the children that DeepSeek Harness has started for this session. The model knows each of those by the id
// of its session. Finding them reads the header of every session of the folder, so this is not called until the model
// asks about a child.
func (f *Family) adopt() {
	log := f.parent.Log
	if len(log.Past) == 0 {
		return
	}
	infos, _ := f.parent.Store.List(log.Header.Cwd) // the children that the log records are still there
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, info := range slices.Backward(infos) {
		known := slices.ContainsFunc(f.children, func(c *child) bool { return c.Session == info.ID })
		if known || info.ParentSession != log.Header.ID || info.Origin == "" {
			continue
		}
		c := &child{Record: Record{Version: 1, Name: info.ID, Session: info.ID}, adopted: true}
		if snap, err := sessionlog.Load(info.Path); err == nil {
			for d := range sessionlog.Each[descriptor](snap.Header.Own(snap.Events), descriptorEvent) {
				c.Label = d.Label
			}
		}
		f.children = append(f.children, c)
	}
}
