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
	// minCompaction is the size below which the log is never compacted.
	minCompaction = 4 << 20
	// scanDelay is how long the observations of a process that reads many files may go unrecorded.
	scanDelay = time.Second
)

// observationLog lets observations outlive the daemon. Each one is written before the open that made it returns,
// except those of a process that is scanning many files. The log is never synced, because the processes that it
// describes do not survive a crash of the machine either.
type observationLog struct {
	file      *os.File
	size      int
	compactAt int
	// deferred are the observations of scans, which are written after scanDelay.
	deferred []policy.Key
}

// unpublishedVersion stands in the log for bytes that never had a version, such as half of a save. The zero version
// would be read back as a missing file.
var unpublishedVersion = identity.Version{Ino: 1}

// bootLine is the first line of this log and of the log of open saves. It identifies the boot, because their pids and
// inode numbers mean nothing after a reboot.
func bootLine() []byte { return history.AppendLine(nil, []byte(identity.BootID())) }

// readLog returns the intact lines of a log in the state folder, and whether it was written since the last boot.
func readLog(state *publish.Root, name string) (payloads [][]byte, thisBoot bool, err error) {
	data, err := state.ReadFile(name, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	for line := range bytes.Lines(rest) {
		if payload, ok := history.ParseLine(line); ok {
			payloads = append(payloads, payload)
		}
	}
	return payloads, string(first)+"\n" == string(bootLine()), err
}

// logObservations appends the observations with these keys to the log, now or after scanDelay. It needs g.mu.
func (g *Guard) logObservations(keys []policy.Key) {
	log := g.observations
	if log == nil {
		return
	}
	var lines []byte
	for _, key := range keys {
		if !key.InScan() {
			lines = appendRecord(lines, key)
			continue
		}
		if len(log.deferred) == 0 {
			time.AfterFunc(scanDelay, g.logDeferredObservations)
		}
		log.deferred = append(log.deferred, key)
	}
	g.writeObservations(lines)
}

func (g *Guard) logDeferredObservations() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.observations == nil {
		return
	}
	var lines []byte
	for batch := range slices.Chunk(g.observations.deferred, 256) {
		for _, key := range batch {
			lines = appendRecord(lines, key)
		}
		g.writeObservations(lines)
		lines = lines[:0]
	}
	g.observations.deferred = nil
}

// writeObservations appends lines to the log, and rewrites the log if that fails or makes it too large. It needs g.mu.
func (g *Guard) writeObservations(lines []byte) {
	if len(lines) == 0 {
		return
	}
	n, err := g.observations.file.Write(lines)
	g.observations.size += n
	if err != nil || g.observations.size > g.observations.compactAt {
		g.warn(g.compactObservations())
	}
}

// appendRecord appends an observation's line to buffer. The line has eleven fields, separated by spaces: the pid, the
// process's start time, the actor, five flags as one word of t and f, the version, time and hash of the opened copy,
// the same of the seen copy, and the quoted path.
func appendRecord(buffer []byte, key policy.Key) []byte {
	r, worthKeeping := key.Record()
	if !worthKeeping {
		return buffer
	}
	var pid, start uint64
	// The process that stands for a session has its harness's pid, so it is logged under its actor alone.
	if r.Process != nil && !r.Process.Image().Synthetic {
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
			c.Version = unpublishedVersion
		}
		line, _ = c.Version.AppendText(append(line, ' '))
		line = append(strconv.AppendInt(append(line, ' '), c.At, 10), ' ')
		if hash := c.Content.Hash(); hash.Known() {
			line = hex.AppendEncode(line, hash[:])
		}
	}
	return history.AppendLine(buffer, strconv.AppendQuote(append(line, ' '), r.Path))
}

// compactObservations replaces the log with what is observed now. It needs g.mu.
func (g *Guard) compactObservations() error {
	log := g.observations
	log.compactAt = max(minCompaction, 2*log.size) // so that a failed compaction is not repeated at once
	file, err := g.stateRoot.Open(observationsFile+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 64<<10)
	line := bootLine()
	size, _ := out.Write(line) // Flush reports any failure
	for key := range g.policy.Keys() {
		line = appendRecord(line[:0], key)
		_, _ = out.Write(line)
		size += len(line)
	}
	if err = out.Flush(); err == nil {
		err = g.stateRoot.Rename(observationsFile+".new", observationsFile)
	}
	if err != nil {
		file.Close()
		return fmt.Errorf("observations will not outlive this daemon: %w", err)
	}
	log.file.Close()
	log.file, log.size = file, size
	log.compactAt = max(minCompaction, 2*size)
	return nil
}

// loadObservations gives the policy what the previous daemon has logged, and starts a new log.
func (g *Guard) loadObservations() error {
	lines, thisBoot, err := readLog(g.stateRoot, observationsFile)
	if err != nil {
		return err
	}
	processes := map[string]*identity.Process{}
	for _, line := range lines {
		fields := strings.SplitN(string(line), " ", 11)
		wellFormed := len(fields) == 11 && len(fields[3]) == 5
		if thisBoot && wellFormed {
			g.loadObservation(fields, processes)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.observations = &observationLog{}
	g.warn(g.compactObservations()) // a full disk must not prevent the mount
	return nil
}

// loadObservation restores one line that appendRecord wrote, unless its process has ended. processes caches the
// lookups, by pid and start time.
func (g *Guard) loadObservation(fields []string, processes map[string]*identity.Process) {
	actor, flags := identity.Actor(fields[2]), fields[3]
	pid, _ := strconv.Atoi(fields[0])
	key := fields[0] + " " + fields[1]
	p, known := processes[key]
	if !known && pid != 0 {
		p, _ = g.processes.Lookup(pid, false)
		if p != nil && strconv.FormatUint(p.Start, 10) != fields[1] {
			p = nil // another process has the pid now
		}
		processes[key] = p
	}
	path, err := strconv.Unquote(fields[10])
	if err != nil || pid != 0 && p == nil {
		return
	}
	g.applyEvent(policy.Record{
		Process: p, Actor: actor, Path: path, Opened: parseCopy(fields[4:7]), Seen: parseCopy(fields[7:10]),
		Gone: flags[0] == 't', Read: flags[1] == 't', Own: flags[2] == 't',
		Trusted: flags[3] == 't', Partial: flags[4] == 't',
	})
}

// parseCopy parses a version, a time and a hash.
func parseCopy(fields []string) policy.Copy {
	var state history.State
	_ = state.Hash.UnmarshalText([]byte(fields[2])) // empty if it was not known
	state.Version, _ = identity.ParseVersion(fields[0])
	at, _ := strconv.ParseInt(fields[1], 10, 64)
	c := policy.CopyOf(state, at)
	if c.Version == unpublishedVersion {
		c.Version = identity.Version{}
	}
	return c
}

// closeObservations rewrites the log before closing it, so that it includes the hashes that were learned after their
// lines were written.
func (g *Guard) closeObservations() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.observations != nil {
		g.warn(g.compactObservations())
		g.observations.file.Close()
		g.observations = nil
	}
}
