package history

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
)

func randomBytes(seed, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(Sum(fmt.Append(nil, seed))).Read(content)
	return content
}

func budgetOf(size config.Size) config.History {
	budget := config.Default().History
	budget.MaxSize = size
	return budget
}

// replace records a change by A that destroys content, and lets a moment pass.
func replace(t *testing.T, s *Store, op Op, path string, content []byte) Hash {
	t.Helper()
	before := State{Version: identity.Version{Ino: 1, Size: int64(len(content))}, Hash: Sum(content), Mode: 0o644}
	must(t, s.Put(before.Hash, content))
	must(t, s.Append(Change{Op: op, Path: path, Time: time.Now(), Author: Author{Actor: "A", Command: path}, Before: before}))
	time.Sleep(maintenanceDelay / 2)
	return before.Hash
}

// moveIn removes a file by moving it into the store.
func moveIn(t *testing.T, s *Store, path string, content []byte) (State, error) {
	t.Helper()
	must(t, s.writeFile("victim", content))
	stat, _ := s.state.Stat("victim")
	before := State{Version: stat.Version, Mode: stat.Mode}
	_, err := s.Move(before, func(name string) error { return s.state.Link("victim", name) })
	must(t, s.state.Remove("victim"))
	must(t, s.Append(Change{Op: Delete, Path: path, Time: time.Now(), Author: Author{Actor: "A", Command: path}, Before: before}))
	return before, err
}

func has(s *Store, hash Hash) bool {
	_, ok := s.Get(hash)
	return ok
}

// usageAfterMaintenance lets the background work finish, and describes the store.
func usageAfterMaintenance(t *testing.T, s *Store) Usage {
	t.Helper()
	time.Sleep(2 * maintenanceDelay)
	synctest.Wait()
	usage, err := s.Usage()
	must(t, err)
	return usage
}

func TestChurnEvictsNeitherALastCopyNorItsRecordNorAConflict(t *testing.T) {
	for name, c := range map[string]struct{ rounds, size int }{"content": {100, 20 << 10}, "records": {1500, 10}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const budget = 256 << 10
				dir := t.TempDir()
				s, other := open(t, dir, budgetOf(budget)), open(t, dir, budgetOf(budget))
				refusal := Change{Op: Refuse, Path: "f", Author: Author{Actor: "A"}}
				must(t, s.KeepConflict(&refusal, randomBytes(-2, 40<<10), []byte("base"), true))
				note := randomBytes(-1, 30<<10) // larger and older than all that follows
				replace(t, s, Delete, "note", note)
				var versions []Hash
				for i := range c.rounds {
					versions = append(versions, replace(t, s, Write, "f", randomBytes(i, c.size)))
				}
				if usage := usageAfterMaintenance(t, s); usage.Bytes > budget || usage.DroppedCount > 0 {
					t.Errorf("got %+v", usage)
				}
				for _, s := range []*Store{s, other} {
					if !slices.Equal(contents(s, "note"), []string{string(note)}) {
						t.Error("the note is gone")
					}
					if has(s, versions[1]) || !has(s, versions[c.rounds-1]) {
						t.Error("the wrong versions were dropped")
					}
					if c, err := s.Conflict(refusal.Conflict); err != nil || len(c.Content) != 40<<10 {
						t.Errorf("the conflict is gone: %v", err)
					}
				}
			})
		})
	}
}

func TestWhatGitHasGoesFirstAndALastCopyIsAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), budgetOf(1<<20))
		s.SetCommittedCheck(func(changes []Change) (answers []bool) {
			for _, c := range changes {
				answers = append(answers, filepath.Ext(c.Path) == ".committed")
			}
			return answers
		})
		work := replace(t, s, Delete, "work", randomBytes(-1, 200<<10))
		for i := range 30 {
			replace(t, s, Delete, fmt.Sprint(i, ".committed"), randomBytes(i, 50<<10))
		}
		if usage := usageAfterMaintenance(t, s); !has(s, work) || usage.DroppedCount > 0 {
			t.Fatalf("got %+v", usage)
		}
		for i := range 30 {
			replace(t, s, Delete, fmt.Sprint(i), randomBytes(100+i, 50<<10))
		}
		dropped := usageAfterMaintenance(t, s).Dropped
		if has(s, work) || !slices.ContainsFunc(dropped, func(d Dropped) bool { return string(d.Path) == "work" }) {
			t.Fatalf("got %+v", dropped)
		}
	})
}

func TestRemovalOverTheBudgetIsKeptForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), budgetOf(1<<20))
		note, content := replace(t, s, Delete, "note", []byte("note")), randomBytes(0, 2*partSize+1)
		big, err := moveIn(t, s, "big", content)
		must(t, err)
		for _, when := range []string{"moved", "packed"} {
			var got bytes.Buffer
			if err := s.WriteTo(&got, big); err != nil || !bytes.Equal(got.Bytes(), content) {
				t.Fatalf("%s: got %d bytes, %v", when, got.Len(), err)
			}
			if usage := usageAfterMaintenance(t, s); usage.Excess == nil || string(usage.Excess.Path) != "big" || usage.Unpacked > 0 {
				t.Fatalf("got %+v", usage)
			}
		}
		time.Sleep(excessLife)
		replace(t, s, Write, "f", []byte("later"))
		if usage := usageAfterMaintenance(t, s); s.Has(big) || !has(s, note) || usage.DroppedCount != 1 || usage.Bytes > 1<<20 {
			t.Fatalf("got %+v", usage)
		}
	})
}

func TestHistoryGivesWayOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const disk = 16 << 20
		s := open(t, t.TempDir(), config.Default().History)
		note := replace(t, s, Delete, "note", []byte("note"))
		earlier := replace(t, s, Delete, "earlier", randomBytes(0, 2<<20))
		full := usageAfterMaintenance(t, s).Bytes
		s.space = func() (free, total int64) { return max(full-s.bytesIn("."), 0), disk }
		if _, err := moveIn(t, s, "big", randomBytes(1, 1<<20)); !IsDiskFull(err) {
			t.Fatalf("got %v", err)
		}
		if usage := usageAfterMaintenance(t, s); has(s, earlier) || !has(s, note) || usage.DroppedCount != 1 {
			t.Fatalf("got %+v", usage)
		}
	})
}

func TestExpiredHistoryGoes(t *testing.T) {
	dir, budget := t.TempDir(), config.Default().History
	s := open(t, dir, budget)
	old := record(t, s, "f", []byte("old"))
	s.Close()
	must(t, os.Chtimes(filepath.Join(dir, numberedFile(1, journalKind)), time.Time{}, time.Now().AddDate(0, 0, -31)))
	s = open(t, dir, budget)
	if has(s, old) || len(contents(s, "f")) > 0 {
		t.Fatal("it is still there")
	}
}

func TestResolvedConflictCanBeShownAndReopened(t *testing.T) {
	s := open(t, t.TempDir(), config.Default().History)
	refusal := Change{Op: Refuse, Path: "f", Author: Author{Actor: "A"}}
	must(t, s.KeepConflict(&refusal, []byte("refused"), []byte("base"), true))
	must(t, s.DropConflict(refusal.Conflict))
	if _, err := s.Conflict(refusal.Conflict); !errors.Is(err, os.ErrNotExist) || len(s.Waiting("f")) > 0 {
		t.Fatalf("it still waits: %v", err)
	}
	must(t, s.ReopenConflict(refusal.Conflict))
	c, err := s.Conflict(refusal.Conflict)
	if err != nil || string(c.Content)+string(c.Base) != "refusedbase" || len(s.Waiting("f")) != 1 {
		t.Fatalf("got %+v, %v", c, err)
	}
}
