//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dshfs/dshfs/test/support/scripted"
)

// window is how many steps are timed for each column, in each round. The column "Step 200" has steps 181 to 200.
const window = 20

// marks are the last steps of the columns.
var marks = []int{window, 200, 500}

func stepColumn(mark int) string { return fmt.Sprint("Step ", mark) }

func (b *bench) start() error {
	u, err := b.newUser()
	if err != nil {
		return err
	}
	var resident, size float64
	m := newModel(func(_ int, body []byte) scripted.Reply {
		resident = statusMiB(u.pid.Load(), "VmRSS")
		size = float64(len(body))
		return scripted.Say("done")
	})
	defer m.Close()
	began, err := u.run(m.URL, "task")
	if err != nil {
		return err
	}
	b.table.time("From exec to the first request, ms", "", m.firstRequest().Sub(began))
	b.table.add("Resident memory at that request, MiB", "", resident)
	b.table.add("Size of that request, KB", "", size/1000)
	return nil
}

// workload is what the model calls at each step. Its arguments vary, or the repeat guard would end the turn.
type workload struct {
	name  string
	files bool // there is a file for each step
	flags []string
	call  func(step int) scripted.Reply
}

var (
	readOne = workload{name: "`read` of 40 lines", call: func(step int) scripted.Reply {
		return scripted.Use("read", scripted.Args{"file_path": "f.txt", "limit": 100 + step})
	}}
	readEach = workload{
		name: "`read`, of another file each time", files: true,
		call: func(step int) scripted.Reply {
			return scripted.Use("read", scripted.Args{"file_path": fmt.Sprint(step, ".txt")})
		},
	}
	editOne = workload{name: "`edit`", call: func(step int) scripted.Reply {
		if step == 0 {
			return readOne.call(0)
		}
		return scripted.Use("edit", scripted.Args{
			"file_path":  "f.txt",
			"old_string": fmt.Sprintf("count %d\n", step-1),
			"new_string": fmt.Sprintf("count %d\n", step),
		})
	}}
	echo = workload{name: "`bash`, running `echo` in the sandbox", call: func(step int) scripted.Reply {
		return scripted.Use("bash", scripted.Args{"command": fmt.Sprint("echo ", step)})
	}}
	bareEcho = workload{
		name: "`bash`, with no sandbox", flags: []string{"--permission", "danger-full-access"}, call: echo.call,
	}
)

func (b *bench) steps(w workload) func() error {
	return func() error {
		u, err := b.newUser()
		steps := marks[len(marks)-1] + 1
		for n := 0; err == nil && w.files && n < steps; n++ {
			err = os.WriteFile(fmt.Sprintf("%s/%d.txt", u.dir, n), []byte(sampleText), 0o644)
		}
		if err != nil {
			return err
		}
		m, err := u.work(steps, w.call, append(w.flags, "task")...)
		if err != nil {
			return err
		}
		for _, mark := range marks {
			for n := mark - window + 1; n <= mark; n++ {
				b.table.time(w.name, stepColumn(mark), m.step(n))
			}
		}
		return nil
	}
}

// floors times, without dsh, the disk, shell and network work that a step cannot avoid.
func (b *bench) floors() error {
	u, err := b.newUser()
	if err != nil {
		return err
	}
	log, err := os.Create(u.home + "/log")
	if err != nil {
		return err
	}
	defer log.Close()
	for _, mark := range marks {
		const readStepBytes = 2200
		if err := b.bareRequests(stepColumn(mark), make([]byte, 11_000+mark*readStepBytes)); err != nil {
			return err
		}
		for range window {
			began := time.Now()
			_, err := log.WriteString(sampleText)
			err = errors.Join(err, log.Sync())
			b.table.time("Without dsh: one append and `fsync`", stepColumn(mark), time.Since(began))
			began = time.Now()
			if err = errors.Join(err, u.command("bash", "-c", "echo").Run()); err != nil {
				return err
			}
			b.table.time("Without dsh: `bash -c echo`", stepColumn(mark), time.Since(began))
		}
	}
	return nil
}

func (b *bench) bareRequests(column string, body []byte) error {
	m := newModel(func(int, []byte) scripted.Reply { return scripted.Say("done") })
	defer m.Close()
	for n := range window + 1 {
		response, err := m.Client().Post(m.URL, "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return err
		}
		if n > 0 {
			b.table.time("Without dsh: sending a request of `read`'s size", column, m.step(n-1))
		}
	}
	return nil
}

// program times a step whose program makes one call, which includes the start of the engine.
func (b *bench) program() error {
	u, err := b.newUser()
	if err != nil {
		return err
	}
	m, err := u.work(window, func(step int) scripted.Reply {
		code := fmt.Sprintf("return (await tools.read({file_path: 'f.txt'})).totalLines + %d", step)
		return scripted.Use("run_code", scripted.Args{"code": code})
	}, "--preset", "code", "task")
	for n := 0; err == nil && n < window; n++ {
		b.table.time("A `run_code` step, with the start of its engine and one `read`, ms", "", m.step(n))
	}
	return err
}
