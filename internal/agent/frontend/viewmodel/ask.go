package viewmodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// AnswerDelay is how long a question must have been on the screen before a front end accepts a yes. A key or a click
// that comes sooner was meant for something else, such as the message being typed or the previous question.
const AnswerDelay = 500 * time.Millisecond

// maxLabel leaves room for any path.
const maxLabel = 4200

// Ask is something that the agent waits for the person to decide. It never changes.
type Ask struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Text is Markdown.
	Text string `json:"text,omitzero"`
	// Call is set for an approval.
	Call    *Call    `json:"call,omitzero"`
	Options []Option `json:"options,omitempty"`
	Many    bool     `json:"many,omitzero"` // several options may be chosen
	// YesOrNo is set if the last option is a no, and the others are ways to say yes. The narrowest yes is at Allow.
	YesOrNo bool `json:"-"`
	// CallID names the call that waits for the reply.
	CallID string `json:"-"`

	reply chan Reply
}

// Option is one possible answer.
type Option struct {
	Label  string `json:"label"`
	Detail string `json:"detail,omitzero"`
}

// Allow is the index of the plain yes among the options of a YesOrNo question.
const Allow = 0

// Reply answers an Ask, with options or in the person's own words. To a YesOrNo question, words are a no and its
// reason.
type Reply struct {
	Chosen []int  `json:"chosen"`
	Text   string `json:"text"`
}

// accepts reports whether a reply is a possible answer.
func (a *Ask) accepts(reply Reply) bool {
	switch {
	case len(reply.Chosen) == 0:
		return reply.Text != ""
	case len(reply.Chosen) > 1 && !a.Many, a.YesOrNo && reply.Text != "":
		return false
	}
	return !slices.ContainsFunc(reply.Chosen, func(i int) bool { return i < 0 || i >= len(a.Options) })
}

// Answer gives a reply to the Ask with this id.
func (c *Conversation) Answer(id string, reply Reply) error {
	err := errors.New("that question is no longer open")
	c.change(func() {
		at := slices.IndexFunc(c.asks, func(a *Ask) bool { return a.ID == id })
		if at < 0 {
			return
		}
		open := c.asks[at]
		if !open.accepts(reply) {
			err = errors.New("choose one of the options")
			return
		}
		c.asks = slices.Delete(c.asks, at, at+1)
		err = nil
		open.reply <- reply
	})
	return err
}

// await shows a question, and waits for its answer. If ctx ends first, the question is withdrawn.
func (c *Conversation) await(ctx context.Context, open *Ask) (Reply, error) {
	open.ID, open.reply = sessionlog.NewID(), make(chan Reply, 1)
	c.change(func() {
		open.CallID = cmp.Or(open.CallID, c.thread.latestRunning())
		c.asks = append(c.asks, open)
	})
	select {
	case reply := <-open.reply:
		return reply, nil
	case <-ctx.Done():
		c.change(func() { c.asks = slices.DeleteFunc(c.asks, func(a *Ask) bool { return a == open }) })
		return Reply{}, ctx.Err()
	}
}

func (c *Conversation) approve(ctx context.Context, r permit.Request) (permit.Decision, error) {
	// The person is shown the arguments that will run. Those differ from the logged ones if dsh has repaired them.
	call := newCall(sessionlog.Block{ID: r.Call.ID, Name: r.Call.Tool.Name, Arguments: r.Call.Arguments})
	path := r.Call.Subject.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.dir, path)
	}
	call.compareWith(path, r.Call.Subject.Like == "write")
	call.Subject = app.DescribeCall(r.Call)
	options := []Option{Allow: {Label: "Allow once"}}
	for _, offer := range r.Offers {
		options = append(options, Option{Label: plain.Line(offer.Label, maxLabel)})
	}
	options = append(options, Option{Label: "Deny"})
	reply, err := c.await(ctx, &Ask{Title: r.Reason, Call: &call, CallID: call.ID, YesOrNo: true, Options: options})
	if err != nil || len(reply.Chosen) == 0 || reply.Chosen[0] == len(options)-1 {
		return permit.Decision{Reason: reply.Text}, err
	}
	grants := append([]*permit.Grant{Allow: nil}, r.Offers...)
	return permit.Decision{Allow: true, Grant: grants[reply.Chosen[0]]}, nil
}

// question asks the model's questions one after another.
func (c *Conversation) question(ctx context.Context, questions []planning.Question) ([]planning.Answer, error) {
	var answers []planning.Answer
	for i, q := range questions {
		open := &Ask{Title: q.Question, Many: q.MultiSelect}
		if len(questions) > 1 {
			open.Title += fmt.Sprintf(" (%d of %d)", i+1, len(questions))
		}
		for _, option := range q.Options {
			open.Options = append(open.Options, Option{option.Label, option.Description})
		}
		reply, err := c.await(ctx, open)
		if err != nil {
			return nil, err
		}
		answer := planning.Answer{ID: q.ID, Custom: reply.Text}
		for _, chosen := range reply.Chosen {
			answer.Selected = append(answer.Selected, q.Options[chosen].Label)
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

// review asks whether to carry out a plan. A reply in the person's own words rejects it, and is passed on as feedback.
func (c *Conversation) review(ctx context.Context, plan string) (approved bool, feedback string, _ error) {
	options := []Option{Allow: {Label: "Approve"}, {Label: "Keep planning"}}
	reply, err := c.await(ctx, &Ask{Title: "Carry out this plan?", Text: plan, YesOrNo: true, Options: options})
	return slices.Contains(reply.Chosen, Allow), reply.Text, err
}
