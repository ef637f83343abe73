//go:build linux

package dsh_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// TestKilledWhileEditing makes 20 kills, or as many as DSH_KILLS says.
func TestKilledWhileEditing(t *testing.T) {
	const killsASession = 10
	kills := 2 * killsASession
	if n, err := strconv.Atoi(os.Getenv("DSH_KILLS")); err == nil {
		kills = n
	}
	tally := map[string]int{}
	for seed := range kills / killsASession {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			v := newVictim(t, []string{"zstd", "none"}[seed%2])
			random := rand.New(rand.NewPCG(4, uint64(seed)))
			for range killsASession {
				// In start-up and repair, in the first step, or in a later one. Half are aimed at the first change that follows.
				requests, delay := random.IntN(5), time.Duration(random.IntN(25_000))*time.Microsecond
				v.killAfter(requests, requests > 0 && random.IntN(2) == 0, delay)
				tally["killed after "+v.checkFiles()]++
			}
			v.finish()
			tally["acknowledged changes"] += len(v.acknowledged)
		})
	}
	t.Log(tally)
}

// padding makes a write long enough to be cut short.
var padding = strings.Repeat("padding\n", 500)

// victim is a user whose model, at each step, adds its number to one file and creates another.
type victim struct {
	*user
	requests chan struct{}

	mu           sync.Mutex // guards all below
	finishing    bool
	changes      map[string]change // by call
	acknowledged map[change]bool   // to the model
}

// change says that a file holds a number.
type change struct {
	file   string
	number int
}

func newVictim(t *testing.T, compression string) *victim {
	v := &victim{user: newUser(t), requests: make(chan struct{}, 1000), changes: map[string]change{}, acknowledged: map[change]bool{}}
	// The window is small, so that kills also meet summaries.
	v.configure("- {id: session, config: {compression: " + compression + "}}\n- {id: model, config: {contextWindow: 16000}}")
	v.write("list", "end\n"+strings.Repeat(padding, 50))
	v.server = Start(t, v.reply)
	return v
}

func (v *victim) reply(q *Request) Reply {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.requests <- struct{}{}
	for _, m := range q.Messages {
		if c, changes := v.changes[m.ToolCallID]; changes && !strings.HasPrefix(*m.Content, "Error") {
			v.acknowledged[c] = true
		}
	}
	if strings.Contains(q.Told(), "call no tool") || v.finishing && !strings.Contains(q.Told(), "finish") {
		return Say("notes")
	}
	n, created := q.Number, fmt.Sprint("new/", q.Number)
	v.changes[fmt.Sprintf("call_%d_1", n)], v.changes[fmt.Sprintf("call_%d_2", n)] = change{"list", n}, change{created, n}
	return Together(Use("read", Args{"file_path": "list", "limit": 1}),
		edit("list", "end", fmt.Sprint(n, "\nend")), write(created, fmt.Sprint(n, "\nend\n", padding)))
}

func (v *victim) resume(task string) *run {
	if logs, _ := filepath.Glob(v.home + "/sessions/*/*/session.jsonl*"); logs == nil {
		return v.command(task)
	}
	return v.command("-c", task)
}

func (v *victim) killAfter(requests int, aimed bool, delay time.Duration) {
	for len(v.requests) > 0 {
		<-v.requests
	}
	r := v.resume("go on")
	v.check(r.Start())
	for range requests {
		select {
		case <-v.requests:
		case <-time.After(time.Minute):
			r.exits(-1)
		}
	}
	if aimed {
		v.awaitWrite()
		delay /= 10
	}
	time.Sleep(delay)
	v.check(r.Process.Kill())
	r.exits(-1)
}

// awaitWrite returns when the log next grows, which after a request is for a call.
func (v *victim) awaitWrite() {
	size := func() int64 {
		stat, err := os.Stat(v.logPath())
		v.check(err)
		return stat.Size()
	}
	for before, began := size(), time.Now(); size() == before && time.Since(began) < time.Minute; {
		time.Sleep(100 * time.Microsecond)
	}
}

var wholeFile = regexp.MustCompile(`^(\d+\n)*$`)

// changesOnDisk fails the test if a file is torn.
func (v *victim) changesOnDisk() map[change]bool {
	created, _ := fs.Glob(os.DirFS(v.dir), "new/[0-9]*")
	found := map[change]bool{}
	for _, name := range append(created, "list") {
		want := padding
		if name == "list" {
			want = strings.Repeat(padding, 50)
		}
		numbers, rest, _ := strings.Cut(v.read(name), "end\n")
		if rest != want || !wholeFile.MatchString(numbers) {
			v.t.Fatalf("%s is torn: %.200q, and then %d bytes", name, numbers, len(rest))
		}
		for _, number := range strings.Fields(numbers) {
			n, _ := strconv.Atoi(number)
			found[change{name, n}] = true
		}
	}
	return found
}

// checkFiles holds the files to the log and to what the model was told. It says what was logged last.
func (v *victim) checkFiles() (last string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var events []sessionlog.Event
	last = "nothing"
	if logs, _ := filepath.Glob(v.home + "/sessions/*/*/session.jsonl*"); logs != nil {
		snap, err := sessionlog.Load(v.logPath())
		v.check(err)
		events, last = snap.Events, snap.Events[len(snap.Events)-1].Type
	}
	onDisk, called, succeeded := v.changesOnDisk(), map[change]bool{}, map[change]bool{}
	for call := range sessionlog.Each[sessionlog.CallData](events, sessionlog.ToolCall) {
		called[v.changes[call.CallID]] = true
	}
	for result := range sessionlog.Each[sessionlog.ResultData](events, sessionlog.ToolResult) {
		if c, changes := v.changes[result.Message.Source.CallID]; changes && result.Error == nil {
			succeeded[c] = true
		} else if changes && !strings.HasPrefix(result.Error.Code, "TOOL_") {
			v.t.Fatalf("%v failed: %s", c, result.Message.Text())
		}
	}
	v.expectAll(v.acknowledged, succeeded, "was acknowledged, but the log has no result")
	v.expectAll(succeeded, onDisk, "succeeded, but is not on the disk")
	v.expectAll(onDisk, called, "is on the disk, but the log has no call")
	return last
}

func (v *victim) expectAll(these, among map[change]bool, otherwise string) {
	for c := range these {
		if !among[c] {
			v.t.Fatalf("%v %s", c, otherwise)
		}
	}
}

var expectedFile = regexp.MustCompile(`^(list|\d+|cordis.patch.yml|session.(lock|jsonl|jsonl.zstd)|outline.json|torn-.*)$`)

func (v *victim) finish() {
	v.mu.Lock()
	v.finishing = true
	v.mu.Unlock()
	v.resume("finish").exits(0)
	v.checkFiles()
	v.dsh("sessions", "verify").prints("^ok[^\n]*\n$", "^$")
	v.check(filepath.WalkDir(v.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !expectedFile.MatchString(entry.Name()) {
			v.t.Errorf("%s is left", path)
		}
		return err
	}))
}
