package shell

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// killDelay is how long a command has to act on SIGTERM before it is killed.
	killDelay = 3 * time.Second
	// leftoverDelay is the same for the processes that a command leaves running when it ends.
	leftoverDelay = time.Second
	// drainDelay is how long output is awaited from what a finished command left running.
	drainDelay = 500 * time.Millisecond
	// Front ends are shown the last liveBytes of a command's output, every liveInterval.
	liveBytes    = 8 << 10
	liveInterval = 100 * time.Millisecond
)

// process is a running command and all that it starts.
type process struct {
	cmd            *exec.Cmd
	mark           mark // its script must start with the prefix
	stdout, stderr *capture
	recent         *Tail // of both streams
	keepsLeftovers atomic.Bool

	done      chan struct{} // closed when it has ended and its output is complete
	leftovers int           // how many processes had to be ended after it; read it once done is closed
}

func (t *Tools) newProcess(keep int) *process {
	stream := func() *capture { return &capture{keep: keep, dir: t.OutputDir, scrub: t.Scrub} }
	return &process{
		mark: newMark(), stdout: stream(), stderr: stream(),
		recent: &Tail{Limit: 2 * liveBytes}, done: make(chan struct{}),
	}
}

func (p *process) start(cmd *exec.Cmd, ended func()) error {
	p.cmd = cmd
	cmd.Stdout = io.MultiWriter(p.stdout, p.recent)
	cmd.Stderr = io.MultiWriter(p.stderr, p.recent)
	cmd.WaitDelay = drainDelay
	cmd.SysProcAttr = ownSession()
	if err := cmd.Start(); err != nil {
		ended()
		return err
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		if !p.keepsLeftovers.Load() {
			p.endLeftovers()
		}
		ended()
		p.stdout.close()
		p.stderr.close()
		close(p.done)
	}()
	return nil
}

// endLeftovers ends what the command left running. It sends SIGTERM first, so that a detached `git gc` can remove its
// locks. It then kills until none is left, since one may fork meanwhile. In the end it gives up on those that cannot
// die, as when they wait for a dead network disk.
func (p *process) endLeftovers() {
	pids := p.mark.processes()
	p.leftovers = len(pids)
	signalEach(pids, syscall.SIGTERM)
	for began := time.Now(); len(pids) > 0 && time.Since(began) < leftoverDelay+killDelay; {
		time.Sleep(5 * time.Millisecond)
		pids = p.mark.processes()
		if time.Since(began) > leftoverDelay {
			signalEach(pids, syscall.SIGKILL)
		}
	}
	signalGroup(p.cmd.Process, syscall.SIGKILL)
}

func signalEach(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		if found, err := os.FindProcess(pid); err == nil {
			_ = found.Signal(signal) // it may have just ended
			_ = found.Release()
		}
	}
}

// follow waits for the process to end, or for ctx, and shows its output meanwhile if live is not nil.
func (p *process) follow(ctx context.Context, live func(tail string)) {
	var ticks <-chan time.Time
	if live != nil {
		ticks = time.Tick(liveInterval)
	}
	for shown := ""; ; {
		select {
		case <-p.done:
			return
		case <-ctx.Done():
			return
		case <-ticks:
			if tail := p.tail(); tail != shown {
				shown = tail
				live(tail)
			}
		}
	}
}

// tail redacts before it cuts, so that the cut cannot leave half of a secret.
func (p *process) tail() string {
	text := p.stdout.scrub([]byte(p.recent.String()))
	return strings.ToValidUTF8(string(text[max(0, len(text)-liveBytes):]), "")
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// stop ends the command and all that it has started, and waits for that.
func (p *process) stop() {
	if p.ended() {
		return
	}
	p.keepsLeftovers.Store(false)
	signalGroup(p.cmd.Process, syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(killDelay):
		signalGroup(p.cmd.Process, syscall.SIGKILL)
		<-p.done
	}
}
