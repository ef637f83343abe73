package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/publish"
)

const inputPiece = 1 << 20

// readYes reads the answer to a question from stdin. Anything but a yes, and no answer at all, is a no.
func readYes() bool {
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// readWithin reads the rest of input. If that is over limit, it fails without having held more.
func readWithin(input *os.File, limit int64) ([]byte, error) {
	expected := sizeLeft(input)
	if expected > limit {
		return nil, publish.ErrTooLarge
	}
	var pieces [][]byte // one growing buffer would leave its earlier copies behind
	// The byte past what is expected shows whether the input ends there.
	for room, size := limit+1, expected+1; room > 0; size = inputPiece {
		piece := make([]byte, min(size, room))
		n, err := io.ReadFull(input, piece)
		pieces = append(pieces, piece[:n])
		room -= int64(n)
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
			return nil, err
		case len(pieces) == 1:
			return pieces[0], nil
		default:
			return slices.Concat(pieces...), nil
		}
	}
	return nil, publish.ErrTooLarge
}

// sizeLeft is 0 where it cannot be known, as for a pipe.
func sizeLeft(input *os.File) int64 {
	info, err := input.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	at, err := input.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	return max(info.Size()-at, 0)
}
