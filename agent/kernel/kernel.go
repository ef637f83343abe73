// Package kernel wires an agent together from plugins. A plugin names the
// services that it needs, runs once they exist, and is undone when one goes away.
// A row is one use of a plugin, with its own id and settings. Start with [Kernel.Add].
//
// Everything happens in the caller's goroutine, in a fixed order. A Kernel is
// not safe for concurrent use; the services that it hands out may be.
package kernel

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// State is where a row is in its life.
type State string

// The six states.
const (
	Pending   State = "PENDING"   // a service that it needs is missing
	Loading   State = "LOADING"   // Apply is running
	Active    State = "ACTIVE"    // Apply succeeded
	Failed    State = "FAILED"    // Apply failed, and what it had done is undone
	Unloading State = "UNLOADING" // its disposers are running
	Disposed  State = "DISPOSED"  // removed for good
)

// Plugin is the code behind a row.
type Plugin struct {
	Needs []string
	Apply func(*Scope) error
}

// Key names a service and fixes its type.
type Key[T any] string

// Kernel holds rows and the services that they provide. The zero Kernel is empty.
type Kernel struct {
	rows     []*Scope // in the order added
	active   []*Scope // in the order loaded, so every row follows those that it needs
	services map[string]service
}

type service struct {
	value any
	owner *Scope
}

// Scope is one row: a plugin, its configuration, and what it has registered.
type Scope struct {
	ID string

	kernel    *Kernel
	plugin    Plugin
	config    func(into any) error
	state     State
	err       error
	disposers []func() error
}

// Add adds a row and loads whatever can now load. config decodes the row's settings, and may be nil.
func (k *Kernel) Add(id string, plugin Plugin, config func(into any) error) *Scope {
	row := &Scope{ID: id, kernel: k, plugin: plugin, config: config, state: Pending}
	k.rows = append(k.rows, row)
	for {
		next := slices.IndexFunc(k.rows, func(r *Scope) bool { return r.state == Pending && r.missing() == nil })
		if next < 0 {
			return row
		}
		k.rows[next].load()
	}
}

// Err explains the first row that failed, or else the rows that still wait.
func (k *Kernel) Err() error {
	var waiting []string
	for _, row := range k.rows {
		switch row.state {
		case Failed:
			return row.err
		case Pending:
			waiting = append(waiting, fmt.Sprintf("row %q needs %s", row.ID, strings.Join(row.missing(), " and ")))
		}
	}
	if waiting != nil {
		return fmt.Errorf("no enabled row provides a service: %s", strings.Join(waiting, "; "))
	}
	return nil
}

// Close disposes of every row, the last loaded first.
func (k *Kernel) Close() error {
	var err error
	for len(k.active) > 0 {
		err = errors.Join(err, k.active[len(k.active)-1].unload(Disposed))
	}
	for _, row := range k.rows {
		row.state = Disposed
	}
	return err
}

// Lookup returns a service, if some row provides it.
func Lookup[T any](k *Kernel, key Key[T]) (T, bool) {
	value, ok := k.services[string(key)].value.(T)
	return value, ok
}

// State returns the row's state.
func (s *Scope) State() State { return s.state }

// Remove disposes of the row. Rows that need its services unload first, and wait for another provider.
func (s *Scope) Remove() error { return s.unload(Disposed) }

// Config decodes the row's settings over the defaults in into.
func (s *Scope) Config(into any) error {
	if s.config == nil {
		return nil
	}
	return s.config(into)
}

// OnClose registers a disposer. Disposers run in reverse order when the row
// unloads; one that is registered too late runs at once, so nothing leaks.
func (s *Scope) OnClose(dispose func() error) {
	if s.state == Loading || s.state == Active {
		s.disposers = append(s.disposers, dispose)
	} else {
		s.err = errors.Join(s.err, dispose())
	}
}

// Defer is OnClose for a disposer that cannot fail.
func (s *Scope) Defer(dispose func()) {
	s.OnClose(func() error { dispose(); return nil })
}

// Provide offers a service until the row unloads.
func Provide[T any](s *Scope, key Key[T], value T) error {
	k := s.kernel
	name := string(key)
	if other, taken := k.services[name]; taken {
		return fmt.Errorf("rows %q and %q both provide %s: disable one", other.owner.ID, s.ID, name)
	}
	if k.services == nil {
		k.services = map[string]service{}
	}
	k.services[name] = service{value, s}
	s.Defer(func() { delete(k.services, name) })
	return nil
}

// Use returns a service that the plugin lists in Needs. Asking for another is a bug, and panics.
func Use[T any](s *Scope, key Key[T]) T {
	if !slices.Contains(s.plugin.Needs, string(key)) {
		panic(fmt.Sprintf("kernel: row %q uses %s without needing it", s.ID, key))
	}
	value, _ := Lookup(s.kernel, key)
	return value
}

func (s *Scope) missing() []string {
	var names []string
	for _, name := range s.plugin.Needs {
		if _, ok := s.kernel.services[name]; !ok {
			names = append(names, name)
		}
	}
	return names
}

func (s *Scope) load() {
	s.state = Loading
	if err := s.plugin.Apply(s); err != nil {
		s.err = errors.Join(err, s.unload(Failed))
		return
	}
	s.state = Active
	s.kernel.active = append(s.kernel.active, s)
}

// unload first unloads the rows that need this one's services, and then runs its disposers.
func (s *Scope) unload(then State) error {
	k := s.kernel
	s.state = Unloading
	var err error
	providedHere := func(name string) bool { return k.services[name].owner == s }
	for _, row := range slices.Backward(slices.Clone(k.active)) {
		if row.state == Active && slices.ContainsFunc(row.plugin.Needs, providedHere) {
			err = errors.Join(err, row.unload(Pending))
		}
	}
	for _, dispose := range slices.Backward(s.disposers) {
		err = errors.Join(err, dispose())
	}
	k.active = slices.DeleteFunc(k.active, func(row *Scope) bool { return row == s })
	s.state = then
	s.disposers = nil
	return err
}
