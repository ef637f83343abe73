//go:build linux

package dsh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestContinueKeepsHistoryModelAndMode(t *testing.T) {
	u := newUser(t)
	u.dsh("-m", "deepseek-v4-pro", "--permission", "read-only", "first")
	before := u.server.Requests()[0]
	u.command("-c").exits(1).prints("^$", "nothing unfinished")

	u.script(write("f", "x"))
	id := strings.Fields(u.dsh("sessions", "list").stdout.String())[0]
	elsewhere := u.command("--resume", id, "second")
	elsewhere.Dir = u.root
	elsewhere.exits(0).prints("done", "working in "+u.dir)
	if after := u.server.Requests()[0]; !strings.HasPrefix(string(after.Body), strings.TrimSuffix(string(before.Body), "]}")) || after.Told() != "second" {
		t.Errorf("resuming changed the start of the request:\n%s\n%s", before.Body, after.Body)
	}
	expect(t, u.results(), "FS_SANDBOX_DENIED")
}

func TestForkShowVerify(t *testing.T) {
	u := newUser(t)
	u.play(bash("seq 100"))
	u.script()
	u.dsh("-c", "second")
	shown := u.dsh("sessions", "show")
	shown.prints("^# task\n.*seq 100.*92 more lines.*second", "^$")
	u.dsh("sessions", "export", "-f", "markdown").prints("    99\n", "^$")
	u.dsh("sessions", "verify").prints("3 requests rebuilt, 3 of them matched", "^$")
	u.command("sessions", "fork", "--at", "5").exits(1).prints("^$", "OPEN_TURN")

	_, rest, _ := strings.Cut(shown.stdout.String(), "Turn 1 ended at event ")
	boundary, _, _ := strings.Cut(rest, ":")
	fork := strings.TrimSpace(u.dsh("sessions", "fork", "--at", boundary).stdout.String())
	u.script()
	u.dsh("--resume", fork, "instead")
	body := string(u.server.Requests()[0].Body)
	expect(t, []string{body, body}, "seq 100.*instead", `!"second"`)
	u.dsh("sessions", "verify", fork).prints("3 of them matched", "^$")
}

func TestDamagedLogIsLeftAlone(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: session, config: {compression: none}}")
	u.play(bash("echo one"), bash("echo two"))
	path := u.logPath()
	good := u.read(path)

	u.write(path, strings.Replace(good, `one\n`, `ONE\n`, 1))
	u.command("sessions", "verify").exits(1).prints("^$", "not the one that was sent")

	bad := strings.Replace(good, `"two\n"`, `two`, 1)
	u.write(path, bad)
	u.command("-c", "more").exits(1).prints("^$", `damaged log .*line \d+.*--salvage`)
	u.dsh("sessions", "list").prints("unreadable", "^$")
	u.dsh("sessions", "fork", "--salvage")
	u.script()
	u.dsh("-c")
	expect(t, u.server.Requests()[0].Results(), "may have taken effect")
	u.expectFile(path, bad)
}

// A limit on file size cuts a real write short, wherever the log has got to.
func TestFullDiskStopsTheSessionBeforeAnUnloggedChange(t *testing.T) {
	for compression, kib := range map[string]string{"zstd": "12", "none": "40"} {
		u := newUser(t)
		u.configure("- {id: session, config: {compression: " + compression + "}}")
		u.server = Start(t, func(q *Request) Reply { return write(fmt.Sprint(q.Number), "x") })
		r := u.command("task")
		r.Path, r.Args = "/bin/bash", append([]string{"bash", "-c", "ulimit -f " + kib + `; exec "$@"`, "bash"}, r.Args...)
		r.exits(1).prints("^$", "dsh: cannot write the session log: write .*: file too large\n$")

		made, _ := filepath.Glob(u.dir + "/[0-9]*")
		if logged := strings.Count(u.dsh("sessions", "export").stdout.String(), `"tool/call"`); logged != len(made) || logged == 0 {
			t.Errorf("%d files were made, and %d calls logged", len(made), logged)
		}
		u.script()
		u.dsh("-c")
		u.dsh("sessions", "verify").prints("^ok[^\n]*\n$", "^$")
	}
}

func TestSignalsStopTheCommandAndLeaveAValidSession(t *testing.T) {
	for signal, result := range map[syscall.Signal]string{syscall.SIGINT: "ABORTED.*so far",
		syscall.SIGTERM: "ABORTED", syscall.SIGKILL: "may have taken effect"} {
		u := newUser(t)
		u.script(Together(bash("echo so far; echo $$ > pid; exec sleep 100"), bash("touch second")))
		r := u.command("--permission", "danger-full-access", "task")
		u.check(r.Start())
		mounttest.Eventually(t, "the command runs", func() bool { return strings.HasSuffix(u.read("pid"), "\n") })
		u.command("-c", "more").exits(1).prints("^$", "another process is writing")
		u.check(r.Process.Signal(signal))
		if signal == syscall.SIGKILL {
			r.exits(-1)
		} else {
			r.exits(128 + int(signal))
		}
		u.expectGone("pid")
		u.script()
		u.dsh("-c")
		expect(t, u.server.Requests()[0].Results(), result, "before this call began")
		u.expectFile("second", "(missing)")
	}
}

func (u *user) expectGone(pidFile string) {
	stat := "/proc/" + strings.TrimSpace(u.read(pidFile)) + "/stat"
	mounttest.Eventually(u.t, "the process is gone", func() bool { return u.read(stat) == "(missing)" || strings.Contains(u.read(stat), ") Z ") })
}

func TestUpstreamSessionResumes(t *testing.T) {
	logs, _ := filepath.Glob("../../../shared/fixtures/log-killed/sessions/*/*/session.jsonl.zstd")
	if logs == nil {
		t.Skip("no DeepSeek Harness logs to read")
	}
	u := newUser(t)
	u.check(os.CopyFS(u.home+"/sessions", os.DirFS(filepath.Join(logs[0], "../../.."))))
	// Its directory does not exist here, so move it to ours.
	moved := strings.Replace(u.dsh("sessions", "export", "65d5").stdout.String(), "/srv/demo", u.dir, 1)
	u.command("--resume", "65d5").exits(1).prints("^$", "directory is gone")
	u.write(u.home+"/sessions/moved/copy/session.jsonl", moved)
	u.dsh("--resume", "copy")
	expect(t, u.server.Requests()[0].Results(), "may have taken effect")
}
