// Package headless is the front end for scripts: one task in, the answer on
// stdout, progress on stderr. Like any front end, it only watches the log.
package headless

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/inspect"
	"github.com/dshfs/dshfs/agent/permit"
	"github.com/dshfs/dshfs/agent/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// Output says where a run is shown.
type Output struct {
	Stdout, Stderr io.Writer
	JSON           bool // stdout gets every event, not the answer
	Quiet          bool // stderr gets only what went wrong
}

// Run gives the session a task, or with none lets it carry on. Unless the last turn completes, it returns an error.
func Run(ctx context.Context, s *app.Session, task string, out Output) error {
	progress := watch(out)
	defer progress.stop()
	defer s.Log.Watch(progress.see)()
	if out.JSON {
		writeJSON(out.Stdout, s.Log.Header)
	}

	before := s.Log.View()
	if err := submit(s, task, before); err != nil {
		return err
	}
	end, err := s.Run(ctx)
	if progress.answer != "" && !out.JSON {
		_, printErr := fmt.Fprintln(out.Stdout, plain.Text(progress.answer))
		err = errors.Join(err, printErr)
	}
	if !out.Quiet {
		view := s.Log.View()
		fmt.Fprintf(out.Stderr, "dsh: session %s, %s, tokens so far: %s\n", plain.Text(app.ShortID(s.Log.Header.ID)), inspect.Status(view), inspect.Tokens(view.Usage))
	}
	if err != nil {
		return err
	}
	return explain(end)
}

func submit(s *app.Session, task string, view sessionlog.View) error {
	switch {
	case task != "":
		return s.Followup(sessionlog.HumanMessage(task))
	case len(view.Inbox(sessionlog.NextTurn))+len(view.Inbox(sessionlog.NextStep)) > 0:
		return nil
	case len(view.History) == 0 || view.LastEnd.Kind == sessionlog.Completed:
		return errors.New("that session has nothing unfinished: give it a task")
	}
	return s.Followup(sessionlog.PluginMessage("resume", "Your work was cut short. Carry on from where it stopped."))
}

func explain(end sessionlog.EndReason) error {
	switch end.Kind {
	case sessionlog.Completed:
		return nil
	case sessionlog.Failed:
		return end.Error
	}
	why := map[sessionlog.EndKind]string{
		sessionlog.Aborted:      "interrupted",
		sessionlog.MaxTokens:    "the reply reached the model's output limit",
		sessionlog.StepBudget:   "the turn used all its steps (maxSteps)",
		sessionlog.TokenBudget:  "the turn used all its tokens (maxTokens)",
		sessionlog.RepeatedCall: "the model kept making the same call",
	}[end.Kind]
	return sessionlog.Fail(strings.ToUpper(strings.ReplaceAll(string(end.Kind), "-", "_")), "%s; dsh --continue carries on", why)
}

func writeJSON(w io.Writer, v any) {
	line, _ := sessionlog.Marshal(v) // the log has just encoded the same value
	fmt.Fprintln(w, plain.Text(string(line)))
}

// AskOn returns an approver that asks on a terminal.
func AskOn(in io.Reader, out io.Writer) permit.Approver {
	answers := bufio.NewReader(in)
	return func(ctx context.Context, r permit.Request) (bool, error) {
		// In full: the user must see all of what they approve.
		subject := strings.ReplaceAll(plain.Text(r.Call.Subject.Command+r.Call.Subject.Path), "\n", "\n    ")
		fmt.Fprintf(out, "dsh: %s\n  %s: %s\nAllow this once? [y/N] ", plain.Line(r.Reason, 400), r.Call.Tool.Name, subject)
		answer := make(chan string, 1)
		go func() {
			line, _ := answers.ReadString('\n') // the end of input is a no
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case said := <-answer:
			return said == "y" || said == "yes", nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
