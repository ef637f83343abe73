// Package headless is the front end for scripts: one task in, the answer on stdout, progress on stderr. Like any front
// end, it only watches the session log. Start with Run. terminal.go asks for approvals when there is a terminal, and
// team.go shows the progress of `dsh team`.
package headless

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/plain"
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
	progress := newProgress(out)
	defer progress.stop()
	unwatch := s.Log.Watch(progress.show)
	defer unwatch()
	if out.JSON {
		writeJSON(out.Stdout, s.Log.Header)
	}

	if err := s.Submit(task); err != nil {
		return err
	}
	end, err := s.Run(ctx)
	if progress.answer != "" && !out.JSON {
		_, printErr := fmt.Fprintln(out.Stdout, plain.Text(progress.answer))
		err = errors.Join(err, printErr)
	}
	if !out.Quiet {
		view := s.Log.View()
		fmt.Fprintf(out.Stderr, "dsh: session %s, %s, tokens so far: %s\n",
			plain.Text(app.ShortID(s.Log.Header.ID)), inspect.Status(view), inspect.Tokens(view.Usage))
	}
	if err != nil {
		return err
	}
	if err = app.Explain(end); err != nil && end.Kind != sessionlog.Failed {
		return fmt.Errorf("%w; dsh --continue carries on", err)
	}
	return err
}

// Subagents returns a Launch.WatchChild that shows the calls of each subagent.
func (out Output) Subagents() func(*app.Session) {
	return func(child *app.Session) {
		child.Log.Watch(func(e sessionlog.Event) {
			if e.Type == sessionlog.ToolCall && !out.Quiet {
				d, _ := sessionlog.Decode[sessionlog.CallData](e) // this process wrote it
				line := child.Actor + " > " + inspect.CallLine(d.Name, d.Arguments)
				fmt.Fprintln(out.Stderr, plain.Line(line, lineWidth))
			}
		})
	}
}

func writeJSON(w io.Writer, v any) {
	line, _ := sessionlog.Marshal(v) // the log has just encoded the same value
	fmt.Fprintln(w, plain.Text(string(line)))
}
