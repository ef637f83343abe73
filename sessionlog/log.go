package sessionlog

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// batchDelay is the longest that an event waits in memory.
const batchDelay = 200 * time.Millisecond

// Log is a session that this process writes. It is safe for concurrent use.
type Log struct {
	Header Header
	// Past holds the events from before this process opened the session, for
	// plugins that rebuild their state from it.
	Past []Event

	mu       sync.Mutex // guards all below; watchers run under it, so they see events in order
	state    State
	file     *file
	batch    []byte
	timer    *time.Timer
	secrets  secretList
	escaped  secretList // the same, as they appear inside a JSON string
	watchers []*func(Event)
	err      error // the first failed write; memory and disk then disagree, so all later calls fail
}

// Path is the log's file, which exists from the first flush on.
func (l *Log) Path() string { return l.file.path }

// View returns the current projection, in constant time.
func (l *Log) View() View {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.shared = true // so that a replacement copies History before it changes it
	view := l.state.View
	view.History = slices.Clip(view.History)
	return view
}

// Watch calls watcher for every later event, in order, until stop is called. The watcher must not call the log.
func (l *Log) Watch(watcher func(Event)) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers = append(l.watchers, &watcher)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.watchers = slices.DeleteFunc(l.watchers, func(w *func(Event)) bool { return w == &watcher })
	}
}

// Add appends one event that cites nothing.
func (l *Log) Add(eventType string, data any) error {
	_, err := l.Append(Draft{Type: eventType, Data: data})
	return err
}

// Append adds events to one batch, and returns the number of the last.
func (l *Log) Append(drafts ...Draft) (seq int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err = l.appendAt(time.Now().UnixMilli(), drafts)
	return l.state.NextSeq - 1, err
}

func (l *Log) appendAt(now int64, drafts []Draft) error {
	for _, d := range drafts {
		e, err := d.event(l.state.NextSeq, now)
		if err != nil {
			return err
		}
		e.Data = l.escaped.scrub(e.Data)
		if err := l.record(e); err != nil {
			return err
		}
	}
	return nil
}

// record applies an event, adds it to the batch and shows it to the watchers. The caller holds mu.
func (l *Log) record(e Event) error {
	if l.err != nil {
		return l.err
	}
	batch := e.AppendLine(l.batch)
	// Redaction or deep nesting can make a line unparsable, and one such line would make the whole log unreadable.
	if _, err := parseRow(batch[len(l.batch) : len(batch)-1]); err != nil {
		return fmt.Errorf("encode %s: %w", e.Type, err)
	}
	if err := l.state.Apply(e); err != nil {
		return err
	}
	l.batch = batch
	if l.timer == nil {
		l.timer = time.AfterFunc(batchDelay, func() { _ = l.Flush() }) // the next call reports a failure
	}
	for _, watcher := range l.watchers {
		(*watcher)(e)
	}
	return nil
}

// Flush writes the batch. Its events then survive the death of this process.
func (l *Log) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(false)
}

// Sync flushes, and waits until all events would survive a power cut.
func (l *Log) Sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(true)
}

func (l *Log) write(durable bool) error {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if l.err != nil {
		return l.err
	}
	var err error
	if len(l.batch) > 0 {
		err = l.file.append(l.batch)
		l.batch = l.batch[:0]
	}
	if err == nil && durable {
		err = l.file.sync()
	}
	if err != nil {
		l.err = cannotWrite(err)
	}
	return l.err
}

func cannotWrite(cause error) error { return fmt.Errorf("cannot write the session log: %w", cause) }

var errClosed = errors.New("the session log is closed")

// Close syncs the log and lets another process write it. A second call does nothing.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(l.err, errClosed) {
		return nil
	}
	err := l.write(true)
	if err == nil && l.file.size > 0 {
		writeOutline(l.file.path, l.state.View)
	}
	closeErr := l.file.close()
	if err == nil && closeErr != nil {
		err = cannotWrite(closeErr)
	}
	l.err = errClosed
	return err
}

// seal ends a turn that a crash left open, and marks where the inherited events end.
func (l *Log) seal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.appendAt(l.state.lastTime, l.state.closingEvents())
	if err == nil && l.state.lastType != EndSeed {
		err = l.appendAt(time.Now().UnixMilli(), []Draft{{Type: EndSeed, Data: struct{}{}}})
	}
	return err
}
