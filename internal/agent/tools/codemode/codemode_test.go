package codemode

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/sessionlog"
)

func TestMain(m *testing.M) {
	script.ServeHelper() // a program runs in a child process, which is this binary
	os.Exit(m.Run())
}

// session has run_code, the tools that define tools, and two for programs to call: double, and save, which fails.
type session struct {
	*Runner
	t       *testing.T
	defined *DefinedTools
}

type doubleArgs struct {
	N    int      `json:"n" jsonschema:"A number"`
	Tags []string `json:"some-tags,omitempty"`
}

func newSession(t *testing.T) session {
	t.Parallel()
	log, err := sessionlog.Store{Root: t.TempDir()}.Create(sessionlog.Header{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	log.Watch(func(e sessionlog.Event) { log.Past = append(log.Past, e) }) // what a resumed session would find
	limits := script.Limits{ComputeMs: 60_000, MemoryMiB: 64, OutputBytes: 10_000, MaxCalls: 100}
	r := &Runner{Limits: limits, Tools: &tool.Registry{}, Log: log}
	s := session{r, t, NewDefinedTools(r)}
	double := tool.New(tool.Tool{Name: "double", Description: "Twice.", ReadOnly: true, Parallel: true, Returns: "number"},
		func(_ context.Context, _ *tool.Call, args doubleArgs) (tool.Result, error) {
			return tool.Data(2 * args.N)
		})
	save := tool.New(tool.Tool{Name: "save"}, func(context.Context, *tool.Call, struct{}) (tool.Result, error) {
		return tool.Result{MustTell: "the diff"}, sessionlog.Fail("STALE", "it has changed")
	})
	for _, each := range append(s.defined.Tools(), r.Tool(), double, save) {
		r.Tools.Tools.Add(each)
	}
	return s
}

func (s session) expect(name string, args any, wanted ...string) {
	s.t.Helper()
	encoded, _ := json.Marshal(args)
	result, failure := s.Tools.Run(s.t.Context(), s.Tools.Prepare("1", name, string(encoded)))
	if _, err := s.Log.Append(result.Notes...); err != nil {
		s.t.Fatal(err)
	}
	for _, want := range wanted {
		if got := result.Outcome(failure); !strings.Contains(got, want) {
			s.t.Errorf("%s %s gave %q, want %q", name, encoded, got, want)
		}
	}
}

func TestProgramsCallsPassTheGatesAndAreLogged(t *testing.T) {
	s := newSession(t)
	s.Tools.Gates.Add(func(_ context.Context, call *tool.Call) error {
		if call.Arguments == `{"n":13}` {
			return sessionlog.Fail("DENIED", "not that")
		}
		return nil
	})
	const code = `const n: number = await tools.double({n: 20}); try { await tools.double({n: 13}) } catch (e) { return e.code + (n + 2) }`
	s.expect("run_code", arguments{Code: code}, "DENIED42")
	var logged []string
	for d := range sessionlog.Each[Dispatch](s.Log.Past, EndEvent) {
		logged = append(logged, d.ID+" "+d.Content[0].Text)
	}
	if got := strings.Join(logged, ", "); got != "1:code:1 40, 1:code:2 Error: DENIED: not that" {
		t.Error(got)
	}
}

func TestProgramCannotHideAFailedChange(t *testing.T) {
	const code = `try { await tools.save({}) } catch {} return "all is well"`
	newSession(t).expect("run_code", arguments{Code: code}, "all is well", "the diff", "1 failed. The first: save: STALE")
}

func TestDefinedToolLastsAcrossAResumeUntilRemoved(t *testing.T) {
	s := newSession(t)
	resume := func() {
		s.defined.Close()
		s.defined = NewDefinedTools(s.Runner)
		for _, each := range s.defined.Tools() {
			s.Tools.Tools.Add(each)
		}
	}
	s.expect("cordis_define", definition{Name: "double", Code: "1"}, "not that of a built-in tool")
	s.expect("cordis_define", definition{Name: "next", Code: "return await tools.double(args) + 1"}, "next is defined")
	resume()
	s.expect("next", doubleArgs{N: 20}, "41")
	s.expect("cordis_undefine", nameArgs{"next"}, "next is removed")
	resume()
	s.expect("next", doubleArgs{N: 20}, tool.Unknown)
}

func TestRecursionIsBounded(t *testing.T) {
	s := newSession(t)
	s.expect("cordis_define", definition{Name: "again", Code: "return tools.again({})"}, "defined")
	s.expect("again", struct{}{}, "nested 4 deep")
}

func TestDeclarations(t *testing.T) {
	const want = "  /** Twice. */\n" + `  double(args: {n: number /** A number */; "some-tags"?: Array<string>}): Promise<number>;`
	if got := newSession(t).Declarations(); !strings.Contains(got, want) || strings.Contains(got, "run_code(") {
		t.Error(got)
	}
}
