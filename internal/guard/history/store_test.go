package history

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/publish"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	os.Setenv("USERPROFILE", home)
	// Their channels must not belong to one test's synctest bubble.
	_, _ = decoder().DecodeAll(encoder().EncodeAll([]byte("first"), nil), nil)
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, budget config.History) *Store {
	t.Helper()
	root, err := publish.OpenRoot(dir)
	must(t, err)
	s, err := Open(root, budget)
	must(t, err)
	t.Cleanup(func() { s.Close(); root.Close() })
	return s
}

// record stores content as what a change to path replaced.
func record(t testing.TB, s *Store, path string, content []byte) Hash {
	t.Helper()
	before := State{Version: identity.Version{Ino: 1, Size: int64(len(content))}, Hash: Sum(content), Mode: 0o644}
	must(t, s.Put(before.Hash, content))
	must(t, s.Append(Change{Op: Write, Path: path, Time: time.Now(), Author: Author{Actor: "A"}, Before: before}))
	return before.Hash
}

func contents(s *Store, path string) (all []string) {
	for c := range s.Records(path) {
		content, _ := s.Get(c.Before.Hash)
		all = append(all, string(content))
	}
	return all
}

func TestTwoProcessesShareAStore(t *testing.T) {
	const path = "odd\t\"\n\xff"
	dir, budget := t.TempDir(), config.Default().History
	budget.MaxSize = 64 << 10 // several journals and packs
	stores := []*Store{open(t, dir, budget), open(t, dir, budget)}
	var want []string
	for i := range 60 {
		want = slices.Insert(want, 0, fmt.Sprint(i))
		record(t, stores[i/7%2], path, []byte(want[0]))
		if got := contents(stores[i%2], path); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestSpooledContentSurvivesItsDaemon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, budget := t.TempDir(), config.Default().History
		spooled := func() int64 {
			info, err := os.Stat(filepath.Join(dir, spoolFile))
			must(t, err)
			return info.Size()
		}
		killed, reader := open(t, dir, budget), open(t, dir, budget)
		must(t, killed.Serve(func(err error) { t.Error(err) }))
		for _, content := range []string{"one", "two", "one", "torn"} {
			record(t, killed, "f", []byte(content))
		}
		killed.spool.close()
		must(t, os.Truncate(filepath.Join(dir, spoolFile), spooled()-1))
		expect := func(when string, want ...string) {
			t.Helper()
			time.Sleep(killed.lease)
			synctest.Wait()
			if got := contents(reader, "f"); !slices.Equal(got, want) {
				t.Fatalf("%s: got %q, want %q", when, got, want)
			}
		}
		expect("with no daemon", "", "one", "two", "one")

		next := open(t, dir, budget)
		must(t, next.Serve(func(err error) { t.Error(err) }))
		record(t, next, "f", []byte("three"))
		expect("spooled", "three", "", "one", "two", "one")
		time.Sleep(spoolDelay)
		expect("packed", "three", "", "one", "two", "one")
		if size := spooled(); size != 0 {
			t.Fatalf("the spool still has %d bytes", size)
		}
	})
}

func TestDamageCostsOnlyTheDamagedRecord(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, config.Default().History)
	for _, content := range []string{"one", "two", "three", "four"} {
		record(t, s, "f", []byte(content))
	}
	damage := func(kind string, change func([]byte) []byte) {
		name := filepath.Join(dir, numberedFile(1, kind))
		data, err := os.ReadFile(name)
		must(t, err)
		must(t, os.WriteFile(name, change(data), 0))
	}
	damage(journalKind, func(data []byte) []byte {
		return bytes.Replace(data[:len(data)-9], []byte("\tA\t"), []byte("\tB\t"), 1)
	})
	damage(tableKind, func(data []byte) []byte { return data[:len(data)-9] })
	two := s.packs[0].blobs[Sum([]byte("two")).short()]
	damage(packKind, func(data []byte) []byte {
		data[two.offset+int64(two.length)/2]++
		return data
	})

	s = open(t, dir, config.Default().History)
	record(t, s, "f", []byte("five"))
	usage, err := s.Usage()
	if got := contents(s, "f"); !slices.Equal(got, []string{"five", "three", ""}) || usage.Damaged != 2 || err != nil {
		t.Fatalf("got %q, %+v, %v", got, usage, err)
	}
}

// Whatever else changes, this is a record of format 1, and must stay readable.
func TestFormat1(t *testing.T) {
	const hash = "2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806"
	line := AppendLine(nil, []byte("move-in\tA\t\"b\\xff\"\t\"a\"\t"+
		`{"time":"2027-01-01T00:00:00Z","program":"mv","pid":7,"command":"0a1b2c3d","after":{"version":"1:2:4:5:6","hash":"`+hash+`","mode":420}}`))
	c, err := decode(line)
	want := Change{
		Op: MoveIn, Path: "b\xff", Other: "a", Time: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Author: Author{"A", "mv", 7, "0a1b2c3d"},
		After: State{identity.Version{Dev: 1, Ino: 2, Size: 4, MtimeNs: 5, CtimeNs: 6}, Sum([]byte("one\n")), 0o644},
	}
	if again, _ := encode(nil, want); err != nil || fmt.Sprintf("%#v", c) != fmt.Sprintf("%#v", want) || !bytes.Equal(again, line) {
		t.Fatalf("got %#v, %v", c, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("write\tA\t\"f\"\t\"\"\t{}"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		c, err := decode(AppendLine(nil, payload))
		if err != nil {
			return
		}
		if line, err := encode(nil, c); err == nil {
			if again, err := decode(line); err != nil || again.Path != c.Path || again.After != c.After {
				t.Fatalf("%q became %+v, %v", payload, again, err)
			}
		}
	})
}
