package guard

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/publish"
)

const (
	observationsFile = "observations"
	minCompaction    = 4 << 20
	// scanDelay is how long the observations of a process that reads many files may go unrecorded.
	scanDelay = time.Second
)

// observationLog lets observations outlive the daemon. Each is written before
// the open that made it returns, except in a scan. It is not synced: the processes that it
// describes do not outlive the machine either.
type observationLog struct {
	file      *os.File
	size      int
	compactAt int
	later     []policy.Key
}

// bootLine is the first line of the files that mean nothing after a reboot.
func bootLine() []byte { return history.Seal(nil, []byte(identity.BootID())) }

// readLog returns the whole lines of a state file, and whether this boot wrote it.
func readLog(state *publish.Root, name string) (payloads [][]byte, thisBoot bool, err error) {
	data, err := state.ReadFile(name, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	for line := range bytes.Lines(rest) {
		if payload, ok := history.Unseal(line); ok {
			payloads = append(payloads, payload)
		}
	}
	return payloads, string(first)+"\n" == string(bootLine()), err
}

// remember needs g.mu.
func (g *Guard) remember(keys []policy.Key) {
	log := g.memory
	if log == nil {
		return
	}
	var lines []byte
	for _, key := range keys {
		if !key.InScan() {
			lines = appendRecord(lines, key)
			continue
		}
		if len(log.later) == 0 {
			time.AfterFunc(scanDelay, g.rememberScans)
		}
		log.later = append(log.later, key)
	}
	g.writeObservations(lines)
}

func (g *Guard) rememberScans() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.memory == nil {
		return
	}
	var lines []byte
	for batch := range slices.Chunk(g.memory.later, 256) {
		for _, key := range batch {
			lines = appendRecord(lines, key)
		}
		g.writeObservations(lines)
		lines = lines[:0]
	}
	g.memory.later = nil
}

func (g *Guard) writeObservations(lines []byte) {
	if len(lines) == 0 {
		return
	}
	n, err := g.memory.file.Write(lines)
	g.memory.size += n
	if err != nil || g.memory.size > g.memory.compactAt {
		g.warn(g.compactObservations())
	}
}

func appendRecord(buffer []byte, key policy.Key) []byte {
	r, worthKeeping := key.Record()
	if !worthKeeping {
		return buffer
	}
	var pid, start uint64
	if r.Process != nil && !r.Process.Image().StandsIn { // which has its harness's pid
		pid, start = uint64(r.Process.PID), r.Process.Start
	}
	line := append(strconv.AppendUint(make([]byte, 0, 384), pid, 10), ' ')
	line = append(strconv.AppendUint(line, start, 10), ' ')
	line = append(append(line, r.Actor...), ' ')
	for _, flag := range []bool{r.Gone, r.Read, r.Own, r.Trusted, r.Partial} {
		line = append(line, strconv.FormatBool(flag)[0])
	}
	for _, c := range []policy.Copy{r.Opened, r.Seen} {
		if c.Exists() && !c.Version.Exists() {
			c.Version = unpublished
		}
		line, _ = c.Version.AppendText(append(line, ' '))
		line = append(strconv.AppendInt(append(line, ' '), c.At, 10), ' ')
		if hash := c.Content.Hash(); hash.Known() {
			line = hex.AppendEncode(line, hash[:])
		}
	}
	return history.Seal(buffer, strconv.AppendQuote(append(line, ' '), r.Path))
}

// unpublished is how the log spells the version of bytes that never had one.
var unpublished = identity.Version{Ino: 1}

// compactObservations replaces the log with what is observed now. It needs g.mu.
func (g *Guard) compactObservations() error {
	log := g.memory
	log.compactAt = max(minCompaction, 2*log.size) // if this fails, it is not tried again at once
	file, err := g.state.Open(observationsFile+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	out, line := bufio.NewWriterSize(file, 64<<10), bootLine()
	size, _ := out.Write(line) // Flush reports any failure
	for key := range g.policy.Keys() {
		line = appendRecord(line[:0], key)
		_, _ = out.Write(line)
		size += len(line)
	}
	if err = out.Flush(); err == nil {
		err = g.state.Rename(observationsFile+".new", observationsFile)
	}
	if err != nil {
		file.Close()
		return fmt.Errorf("observations will not outlive this daemon: %w", err)
	}
	log.file.Close()
	log.file, log.size, log.compactAt = file, size, max(minCompaction, 2*size)
	return nil
}

func (g *Guard) loadObservations() error {
	lines, thisBoot, err := readLog(g.state, observationsFile)
	if err != nil {
		return err
	}
	processes := map[string]*identity.Process{}
	for _, line := range lines {
		if fields := strings.SplitN(string(line), " ", 11); thisBoot && len(fields) == 11 && len(fields[3]) == 5 {
			g.loadObservation(fields, processes)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.memory = &observationLog{}
	g.warn(g.compactObservations()) // a full disk must not prevent the mount
	return nil
}

func (g *Guard) loadObservation(fields []string, processes map[string]*identity.Process) {
	actor, flags := identity.Actor(fields[2]), fields[3]
	pid, _ := strconv.Atoi(fields[0])
	key := fields[0] + " " + fields[1]
	p, known := processes[key]
	if !known && pid != 0 {
		p, _ = g.processes.Lookup(pid, false)
		if p != nil && strconv.FormatUint(p.Start, 10) != fields[1] {
			p = nil
		}
		processes[key] = p
	}
	path, err := strconv.Unquote(fields[10])
	if err != nil || pid != 0 && p == nil {
		return
	}
	g.step(policy.Record{
		Process: p, Actor: actor, Path: path, Opened: parseCopy(fields[4:7]), Seen: parseCopy(fields[7:10]),
		Gone: flags[0] == 't', Read: flags[1] == 't', Own: flags[2] == 't', Trusted: flags[3] == 't', Partial: flags[4] == 't',
	})
}

func parseCopy(fields []string) policy.Copy {
	var state history.State
	_ = state.Hash.UnmarshalText([]byte(fields[2])) // empty if it was not known
	state.Version, _ = identity.ParseVersion(fields[0])
	at, _ := strconv.ParseInt(fields[1], 10, 64)
	c := policy.CopyOf(state, at)
	if c.Version == unpublished {
		c.Version = identity.Version{}
	}
	return c
}

// closeObservations writes the log afresh, with the hashes learned since.
func (g *Guard) closeObservations() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.memory != nil {
		g.warn(g.compactObservations())
		g.memory.file.Close()
		g.memory = nil
	}
}
