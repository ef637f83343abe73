package identity

import (
	"encoding/binary"
	"slices"
	"testing"
)

func TestParseProcArgs(t *testing.T) {
	block := binary.NativeEndian.AppendUint32(nil, 3)
	block = append(block, "/bin/env\x00\x00\x00\x00env\x00\x00DSHFS_ACTOR=argument\x00HOME=/\x00DSHFS_ACTOR=api,force\x00\x00"...)
	got := parseProcArgs(block)
	wantArgs, wantLabel := []string{"env", "", "DSHFS_ACTOR=argument"}, Label{Actor: "api", Force: true}
	if got.executable != "/bin/env" || !slices.Equal(got.args, wantArgs) || got.environment().label != wantLabel {
		t.Fatalf("got %q", got)
	}
	for size := range len("0000/bin/env....env..DSHFS_ACTOR=argument.HOME=/.DSHFS_ACTOR=") {
		if label := parseProcArgs(block[:size]).environment().label; label != (Label{}) {
			t.Errorf("the first %d bytes give the label %v", size, label)
		}
	}
}
