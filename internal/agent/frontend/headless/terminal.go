package headless

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/plain"
)

// terminal asks the user one thing at a time.
type terminal struct {
	in  *bufio.Reader
	out io.Writer
	mu  sync.Mutex
}

// AskOnTerminal lets a launch ask for approvals, answers and plan reviews on a terminal.
func AskOnTerminal(launch *app.Launch, in io.Reader, out io.Writer) {
	t := &terminal{in: bufio.NewReader(in), out: out}
	launch.Approver, launch.Asker, launch.Reviewer = t.approve, t.ask, t.review
}

// prompt prints a question and returns the line that answers it. It ignores lines that come within delay, since they
// were typed before the question could be read.
func (t *terminal) prompt(ctx context.Context, text string, delay time.Duration) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	acceptFrom := time.Now().Add(delay)
	fmt.Fprint(t.out, plain.Text(text))
	answer := make(chan string, 1)
	go func() {
		line, err := t.in.ReadString('\n') // the end of input is an empty answer, and so a no
		for err == nil && time.Now().Before(acceptFrom) {
			fmt.Fprint(t.out, "\n(Typed before the question, so ignored.) Answer again: ")
			line, err = t.in.ReadString('\n')
		}
		answer <- strings.TrimSpace(line)
	}()
	select {
	case said := <-answer:
		return said, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func isYes(said string) bool { return strings.EqualFold(said, "y") || strings.EqualFold(said, "yes") }

func (t *terminal) approve(ctx context.Context, r permit.Request) (permit.Decision, error) {
	text := fmt.Sprintf("dsh: %s\n  %s: %s\n",
		plain.Line(r.Reason, 400), r.Call.Tool.Name, strings.ReplaceAll(app.DescribeCall(r.Call), "\n", "\n    "))
	for i, offer := range r.Offers {
		text += fmt.Sprintf("  %d. %s\n", i+1, plain.Line(offer.Label, 400))
	}
	said, err := t.prompt(ctx, text+"Allow this once? [y/N, a number, or why not] ", viewmodel.AnswerDelay)
	if n, parseErr := strconv.Atoi(said); parseErr == nil && n >= 1 && n <= len(r.Offers) {
		return permit.Decision{Allow: true, Grant: r.Offers[n-1]}, err
	} else if isYes(said) || strings.EqualFold(said, "n") || strings.EqualFold(said, "no") {
		return permit.Decision{Allow: isYes(said)}, err
	}
	return permit.Decision{Reason: said}, err
}

func (t *terminal) review(ctx context.Context, plan string) (approved bool, feedback string, _ error) {
	said, err := t.prompt(ctx, plan+"\nCarry out this plan? [y, or say what to change] ", viewmodel.AnswerDelay)
	return isYes(said), said, err
}

func (t *terminal) ask(ctx context.Context, questions []planning.Question) ([]planning.Answer, error) {
	var answers []planning.Answer
	for _, q := range questions {
		text := strings.TrimSpace(q.Header+"\n"+q.Question) + "\n"
		for i, option := range q.Options {
			text += fmt.Sprintf("  %d. %s  %s\n", i+1, option.Label, option.Description)
		}
		said, err := t.prompt(ctx, text+"Your answer: ", 0)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answerTo(q, said))
	}
	return answers, nil
}

// answerTo takes numbers for options, and anything else for the user's own words.
func answerTo(q planning.Question, said string) planning.Answer {
	answer := planning.Answer{ID: q.ID}
	for word := range strings.FieldsSeq(strings.ReplaceAll(said, ",", " ")) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(q.Options) || answer.Selected != nil && !q.MultiSelect {
			return planning.Answer{ID: q.ID, Custom: said}
		}
		answer.Selected = append(answer.Selected, q.Options[n-1].Label)
	}
	return answer
}
