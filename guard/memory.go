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

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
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
	later     []deferredObservation
}

type deferredObservation struct {
	observer *observer
	file     *file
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
func (g *Guard) remember(o *observer, f *file, seen *observation) {
	log := g.memory
	if log == nil || !worthRemembering(o, seen) {
		return
	}
	// A scan is mostly over before it is worth recording.
	if o.process != nil && len(o.seen) > scannerFiles && !o.process.Image().Program.Is(identity.Agent|identity.Editor|identity.Shell) {
		if len(log.later) == 0 {
			time.AfterFunc(scanDelay, g.rememberScans)
		}
		log.later = append(log.later, deferredObservation{o, f})
		return
	}
	g.writeObservations(appendObservation(nil, o, f, seen))
}

func (g *Guard) rememberScans() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.memory == nil {
		return
	}
	var lines []byte
	for batch := range slices.Chunk(g.memory.later, 256) {
		for _, d := range batch {
			if seen := d.observer.seen[d.file]; seen != nil && !d.observer.process.Exited() {
				lines = appendObservation(lines, d.observer, d.file, seen)
			}
		}
		if len(lines) > 0 {
			g.writeObservations(lines)
			lines = lines[:0]
		}
	}
	g.memory.later = nil
}

func (g *Guard) writeObservations(lines []byte) {
	n, err := g.memory.file.Write(lines)
	if g.memory.size += n; err != nil || g.memory.size > g.memory.compactAt {
		g.warn(g.compactObservations())
	}
}

func worthRemembering(o *observer, seen *observation) bool {
	return !seen.note && (o.process == nil || !o.process.Image().Program.Is(identity.Scanner))
}

func appendObservation(buffer []byte, o *observer, f *file, seen *observation) []byte {
	var pid, start uint64
	if o.process != nil {
		pid, start = uint64(o.process.PID), o.process.Start
	}
	line := append(strconv.AppendUint(make([]byte, 0, 384), pid, 10), ' ')
	line = append(strconv.AppendUint(line, start, 10), ' ')
	line = append(append(line, o.actor...), ' ')
	for _, flag := range []bool{seen.gone, seen.read, seen.own, seen.trusted, seen.partial} {
		line = append(line, strconv.FormatBool(flag)[0])
	}
	for _, s := range []sight{seen.sight, seen.base} {
		line, _ = s.version.AppendText(append(line, ' '))
		line = append(strconv.AppendInt(append(line, ' '), s.at, 10), ' ')
		if hash := s.rev.known(); hash.Known() {
			line = hex.AppendEncode(line, hash[:])
		}
	}
	return history.Seal(buffer, strconv.AppendQuote(append(line, ' '), f.path))
}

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
	for o := range g.allObservers() {
		for f, seen := range o.seen {
			if worthRemembering(o, seen) {
				line = appendObservation(line[:0], o, f, seen)
				_, _ = out.Write(line)
				size += len(line)
			}
		}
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
		g.processes.Remember(pid, actor)
		if p, _ = g.processes.Lookup(pid, false); p != nil && strconv.FormatUint(p.Start, 10) != fields[1] {
			p = nil
		}
		processes[key] = p
	}
	path, err := strconv.Unquote(fields[10])
	if err != nil || pid != 0 && p == nil {
		return
	}
	seen := observation{
		sight: parseSight(fields[4:7]), base: parseSight(fields[7:10]),
		gone: flags[0] == 't', read: flags[1] == 't', own: flags[2] == 't', trusted: flags[3] == 't', partial: flags[4] == 't',
	}
	if seen.read && seen.sight.version == seen.base.version {
		seen.glances = []sight{seen.base}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if p == nil {
		g.seat(actor).seen[g.fileAt(path)] = &seen
		return
	}
	o := g.processObserver(p, p.Image().Actor)
	o.seen[g.fileAt(path)] = &seen
	g.leaveIfExited(o)
}

func parseSight(fields []string) sight {
	var hash history.Hash
	_ = hash.UnmarshalText([]byte(fields[2])) // empty if it was not known
	version, _ := identity.ParseVersion(fields[0])
	at, _ := strconv.ParseInt(fields[1], 10, 64)
	return sight{rev: revisionOf(hash), version: version, at: at}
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
