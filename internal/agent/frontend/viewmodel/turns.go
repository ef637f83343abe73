package viewmodel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/sessionlog"
)

// Send starts a turn or, during one, steers its next step.
func (c *Conversation) Send(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the message is empty")
	case len(text) > MaxMessage:
		return fmt.Errorf("the message is over %d MiB: put it in a file, and name the file", MaxMessage>>20)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return errors.New("the message is not UTF-8 text")
	}
	c.control.Lock()
	defer c.control.Unlock()
	if c.cancel != nil {
		return c.session.Steer(sessionlog.HumanMessage(text))
	}
	if err := c.begin(); err != nil {
		return err
	}
	if err := c.session.Followup(sessionlog.HumanMessage(text)); err != nil {
		return err
	}
	c.work(c.session.Run)
	return nil
}

// work runs a job in the background, and then the turns that were asked for meanwhile. The caller holds control.
func (c *Conversation) work(job func(context.Context) (sessionlog.EndReason, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	if c.cancel == nil {
		c.idle = make(chan struct{})
	}
	c.cancel = cancel
	c.outsideTurn = false
	c.change(func() { c.running = true })
	go func() {
		defer cancel()
		end, err := job(ctx)
		c.control.Lock()
		defer c.control.Unlock()
		if err == nil && !c.closed && c.session.Log.View().Waiting() {
			c.work(c.session.Run)
			return
		}
		c.cancel = nil
		close(c.idle)
		c.change(func() {
			c.running, c.end = false, end
			if err != nil {
				c.end = sessionlog.EndReason{Kind: sessionlog.Failed, Error: sessionlog.AsFailure(err)}
				c.thread.Say(Problem, err.Error())
			}
		})
	}()
}

// workOutsideTurn is work, for a job that is not a turn.
func (c *Conversation) workOutsideTurn(job func(context.Context) (sessionlog.EndReason, error)) {
	c.work(job)
	c.outsideTurn = true
}

// Outcome says how the latest work ended.
func (c *Conversation) Outcome() sessionlog.EndReason {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.end
}

// Stop aborts the turn. That drops the messages which still wait, so it returns them.
func (c *Conversation) Stop() (unsent []string) {
	c.control.Lock()
	defer c.control.Unlock()
	if c.cancel == nil {
		return nil
	}
	c.change(func() { unsent = c.thread.Queued() })
	c.cancel()
	if c.outsideTurn && unsent != nil { // an aborted turn empties the queues itself
		if _, err := c.session.Log.Append(c.session.Log.View().EmptyInbox()...); err != nil {
			c.Say(Problem, err.Error())
		}
	}
	return unsent
}

// Close stops the turn and the session's jobs, and releases the log.
func (c *Conversation) Close() error {
	c.control.Lock()
	defer c.control.Unlock()
	c.closed = true
	if c.cancel != nil {
		c.cancel()
		idle := c.idle
		c.control.Unlock()
		<-idle
		c.control.Lock()
	}
	return c.release()
}

// watchChild keeps track of what a subagent is doing.
func (c *Conversation) watchChild(child *app.Session) {
	child.Log.Watch(func(e sessionlog.Event) {
		switch e.Type {
		case sessionlog.TurnStart:
			c.change(func() { c.children[child.Actor] = child.Actor })
		case sessionlog.ToolCall:
			call := decode[sessionlog.CallData](e)
			doing := child.Actor + ": " + inspect.CallLine(call.Name, call.Arguments)
			c.change(func() { c.children[child.Actor] = doing })
		case sessionlog.TurnEnd:
			c.change(func() { delete(c.children, child.Actor) })
		}
	})
}
