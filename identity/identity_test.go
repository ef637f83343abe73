package identity

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVersionText(t *testing.T) {
	v := Version{Dev: 1, Ino: 1 << 63, Size: 5 << 30, MtimeNs: -1, CtimeNs: 7}
	const text = "1:9223372036854775808:5368709120:-1:7"
	if got, err := ParseVersion(text + "\r\n"); v.String() != text || got != v || err != nil {
		t.Fatalf("got %s, %v, %v", v, got, err)
	}
	for _, bad := range []string{"", "1:2:3:4", "1:2:3:4:5:6", "1:2:-3:4:5", "a:2:3:4:5", "1:2:3:4:5.0"} {
		if _, err := ParseVersion(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestIdentify(t *testing.T) {
	table := DefaultPrograms()
	table.Add(Scanner|Configured, "indexer")
	for _, c := range []struct {
		comm       string
		args       []string
		executable string
		want       Program
	}{
		{"bash", []string{"-bash"}, "/bin/bash", Program{"bash", Shell, "", ""}},
		{"bash", []string{"bash", "-lc", "make"}, "/bin/bash", Program{"bash", Shell | Inline, "", ""}},
		{"bash", []string{"bash", "--init-file", "rc.sh"}, "/bin/bash", Program{"bash", Shell, "", ""}},
		{"go.sh", []string{"/bin/sh", "-e", "./go.sh"}, "/bin/dash", Program{"sh", Shell | Script, "dash go.sh", ""}},
		{"editor", []string{"editor", "f"}, "/usr/bin/vim.basic", Program{"vim", Editor, "", ""}},
		{"emacs-28.2", nil, "", Program{"emacs", Editor | Prefetcher, "", ""}},
		{"node", []string{"node", "--no-warnings", "/lib/codex/bin/codex.js"}, "/bin/node", Program{"codex", Agent | Server, "", ""}},
		{"aider", []string{"/bin/python3.11", "/bin/aider"}, "/bin/python3.11", Program{"aider", Agent, "", ""}},
		{"python3", []string{"python3", "-c", "vim"}, "/bin/python3.11", Program{"python3", Inline, "", ""}},
		{"perl", []string{"perl", "-pi", "-e", "s/a/b/", "f"}, "/bin/perl", Program{"perl", Inline, "", ""}},
		{"python3", []string{"python3", "tools/git.py"}, "/bin/python3.11", Program{"python3", Script, "python git.py", ""}},
		{"git.py", []string{"python3", "./git.py"}, "/bin/python3.11", Program{"git.py", Script, "python git.py", ""}},
		{"npm run gen", []string{"npm run gen", "", ""}, "/bin/node", Program{"npm run gen", Script, "node npm run gen", ""}},
		{"indexer", []string{"node", "/bin/indexer"}, "/bin/node", Program{"indexer", Scanner | Configured, "", ""}},
		{"git", []string{"git", "-C", "apply", "status"}, "/bin/git", Program{"git", Scanner | NonObserving | Restorer, "", "status"}},
		{"git", []string{"git", "-C", "dir", "apply"}, "/bin/git", Program{"git apply", Filter | Restorer, "", "apply"}},
		{"cat", []string{"cat", "claude"}, "/bin/cat", Program{"cat", copier, "", ""}},
		{"make", []string{"make", "all"}, "/bin/make", Program{"make", Scanner, "make", ""}},
		{"protoc", []string{"protoc", "--go_out=.", "api/a.proto"}, "/bin/protoc", Program{"protoc", 0, "protoc a.proto", ""}},
	} {
		if got := table.Identify(c.comm, c.args, c.executable); got != c.want {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestAFileIsNoFolder(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	must(t, os.WriteFile(dir+"/f", nil, 0o644))
	for _, path := range []string{"f/g", "f/g/h"} {
		if got, err := Resolve(dir, path); !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
	want := filepath.Join(dir, "missing", "g")
	for _, path := range []string{"missing/g", want, want[len(filepath.VolumeName(want)):]} {
		if got, err := Resolve(dir, path); got.Key != want || err != nil {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
}

func TestChildrenAndExits(t *testing.T) {
	label := Label{Actor: "A", Force: true}
	if os.Getenv("IDENTITY_TEST_CHILD") != "" {
		_, _ = io.Copy(os.Stdout, os.Stdin)
		return
	}
	exited := make(chan *Process, 8)
	table := Programs{"identity": Editor}
	processes, err := WatchProcesses(table, nil, func(p *Process) { exited <- p })
	must(t, err)
	defer processes.Close()
	self, err := processes.Lookup(os.Getpid(), false)
	must(t, err)

	program, _ := os.Executable()
	cmd := exec.Command(program, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "IDENTITY_TEST_CHILD=1", label.Environ())
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	_, _ = input.Write([]byte("x"))
	_, _ = output.Read(make([]byte, 1))
	child, err := processes.Lookup(cmd.Process.Pid, false)
	must(t, err)
	image := child.Image()
	if child.Parent != self || child.Start < self.Start || image.Program != (Program{Name: "identity", Role: Editor}) {
		t.Fatalf("got %+v", image)
	}
	if runtime.GOOS != "windows" && (image.Label != label || image.Actor != "A") {
		t.Fatalf("got %+v", image)
	}
	processes.Reap()
	if child.Exited() {
		t.Fatal("a running process was reaped")
	}
	input.Close()
	must(t, cmd.Wait())
	processes.Reap()
	if !child.Exited() || <-exited != child {
		t.Fatal("the exit was not reported by the time Reap returned")
	}
}

func TestQuote(t *testing.T) {
	for path, want := range map[string]string{"a b/é": "a b/é", "a\nb": `"a\nb"`, "\xff\x1b": `"\377\033"`, `a"\`: `"a\"\\"`, "\u202e": `"\342\200\256"`} {
		if got := Quote(path); got != want {
			t.Errorf("%q: got %s", path, got)
		}
	}
}
