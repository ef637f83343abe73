package kernel

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

const (
	disk  Key[string] = "disk"
	cache Key[string] = "cache"
)

type trace []string

// plugin provides one service, and notes its steps.
func (tr *trace) plugin(provides Key[string], needs ...string) Plugin {
	return Plugin{Needs: needs, Apply: func(s *Scope) error {
		note := s.ID + " " + string(s.State())
		for _, need := range needs {
			note += " on " + Use(s, Key[string](need))
		}
		*tr = append(*tr, note)
		s.Defer(func() { *tr = append(*tr, s.ID+" first") })
		s.Defer(func() { *tr = append(*tr, s.ID+" second "+string(s.State())) })
		return Provide(s, provides, s.ID)
	}}
}

func (tr *trace) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(*tr, want) {
		t.Errorf("got %q\nwant %q", *tr, want)
	}
	*tr = nil
}

func TestRowsFollowTheirServices(t *testing.T) {
	var k Kernel
	var tr trace
	user := k.Add("lru", tr.plugin(cache, "disk"), nil)
	if user.State() != Pending || !strings.Contains(k.Err().Error(), `"lru" needs disk`) {
		t.Fatal(user.State(), k.Err())
	}
	provider := k.Add("ssd", tr.plugin(disk), nil)
	tr.expect(t, "ssd LOADING", "lru LOADING on ssd")

	if err := provider.Remove(); err != nil || provider.State() != Disposed || user.State() != Pending {
		t.Fatal(err, provider.State(), user.State())
	}
	tr.expect(t, "lru second UNLOADING", "lru first", "ssd second UNLOADING", "ssd first")

	k.Add("tape", tr.plugin(disk), nil)
	tr.expect(t, "tape LOADING", "lru LOADING on tape")
	if user.State() != Active || k.Err() != nil || k.Close() != nil {
		t.Fatal(user.State(), k.Err())
	}
	tr.expect(t, "lru second UNLOADING", "lru first", "tape second UNLOADING", "tape first")

	user.Defer(func() { tr = append(tr, "late") })
	tr.expect(t, "late")
}

func TestFailedRowIsUndone(t *testing.T) {
	var k Kernel
	var tr trace
	var items List[int]
	broken := errors.New("broken")
	row := k.Add("bad", Plugin{Apply: func(s *Scope) error {
		s.Defer(items.Add(1))
		return errors.Join(Provide(s, disk, "bad"), broken)
	}}, nil)
	if _, left := Lookup(&k, disk); left || row.State() != Failed || !errors.Is(k.Err(), broken) || slices.Collect(items.All()) != nil {
		t.Fatal(left, row.State(), k.Err())
	}
	k.Add("one", tr.plugin(disk), nil)
	second := k.Add("two", tr.plugin(disk), nil)
	if got, _ := Lookup(&k, disk); got != "one" || second.State() != Failed {
		t.Fatal(got, second.State())
	}
}
