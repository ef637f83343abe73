package sessionlog

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// outline spares a listing the reading of whole logs. A writer leaves one when it
// closes, and it counts only while the log has the size and time that it names.
type outline struct {
	Size     int64   `json:"size"`
	Modified int64   `json:"modified"` // Unix nanoseconds
	Title    string  `json:"title"`
	TurnOpen bool    `json:"turnOpen"`
	LastEnd  EndKind `json:"lastEnd"`
}

func outlinePath(log string) string { return filepath.Join(filepath.Dir(log), "outline.json") }

// writeOutline reports no failure, since an outline that is missing or cut short is not used.
func writeOutline(log string, v View) {
	if stat, err := os.Stat(log); err == nil {
		text, _ := Marshal(outline{stat.Size(), stat.ModTime().UnixNano(), v.Title, v.TurnOpen, v.LastEnd.Kind})
		_ = os.WriteFile(outlinePath(log), text, 0o600)
	}
}

// LoadOutline is a quick Load for listings. In its view only the title, TurnOpen and the kind of LastEnd are
// sure to be set.
func LoadOutline(path string) (View, error) {
	stat, err := os.Stat(path)
	if err != nil {
		return View{}, err
	}
	var o outline
	text, _ := os.ReadFile(outlinePath(path)) // a missing outline fails to decode
	err = json.Unmarshal(text, &o)
	if err == nil && o.Size == stat.Size() && o.Modified == stat.ModTime().UnixNano() {
		return View{Title: o.Title, TurnOpen: o.TurnOpen, LastEnd: EndReason{Kind: o.LastEnd}}, nil
	}
	snap, err := Load(path)
	if err != nil {
		return View{}, err
	}
	return snap.View, nil
}
