package files

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestEachChangeIsNoticedOnceAndIsNoObservation(t *testing.T) {
	s := afterReading(t, "one\n")
	if told := s.Notices(); told != nil {
		t.Fatalf("before any change: %v", told)
	}
	s.save("one\ntwo\n")
	if told := s.Notices(); len(told) != 1 || !strings.Contains(told[0].Text, "f was changed") {
		t.Fatal(told)
	}
	if told := s.Notices(); told != nil {
		t.Fatalf("told again: %v", told)
	}
	s.expect(s.use("write", args{"content": "new\n"}), "FS_STALE_VERSION")
	s.check(os.Remove(s.path()))
	if told := s.Notices(); len(told) != 1 || !strings.Contains(told[0].Text, "f was deleted") {
		t.Fatal(told)
	}
}

// withUnsaved is a Service in whose workspace a person has unsaved text.
type withUnsaved struct {
	Service
	since map[string]time.Time
}

func (s withUnsaved) Unsaved() map[string]time.Time { return s.since }

func TestModelIsToldOnceOfUnsavedText(t *testing.T) {
	s := afterReading(t, "one\n")
	s.Service = withUnsaved{s.Service, map[string]time.Time{s.path(): time.Unix(1, 0), "/unread": time.Unix(1, 0)}}
	if told := s.Notices(); len(told) != 1 || !strings.Contains(told[0].Text, "unsaved changes to f") {
		t.Fatal(told)
	}
	if told := s.Notices(); told != nil {
		t.Fatalf("told again: %v", told)
	}
}
