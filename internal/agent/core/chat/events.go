package chat

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// maxEvent bounds one server-sent event, and any line.
const maxEvent = 16 << 20

// readEvents gives take the data of each server-sent event, until [DONE] or the stream's end. It calls
// alive for every line, since comments and blank lines are keep-alives. take may not keep its argument.
func readEvents(stream io.Reader, alive func(), take func(data []byte) error) error {
	tooLong := sessionlog.Fail(model.Malformed, "the stream has an event of over %d MiB", maxEvent>>20)
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxEvent)
	lines.Split(splitLines())
	var event []byte
	for lines.Scan() {
		alive()
		line := plain.TrimBOM(lines.Bytes())
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			event = append(event, bytes.TrimSpace(data)...)
		}
		switch {
		case len(event) > maxEvent:
			return tooLong
		case string(event) == "[DONE]":
			return nil
		case len(line) == 0 && len(event) > 0:
			if err := take(event); err != nil {
				return err
			}
			event = event[:0]
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return tooLong
	}
	return lines.Err()
}

// splitLines ends a line at CRLF, LF or CR. It does not wait to see what follows a CR, or look at a byte twice.
func splitLines() bufio.SplitFunc {
	var searched int
	var afterCR bool
	return func(data []byte, atEOF bool) (advance int, line []byte, _ error) {
		if afterCR && len(data) > 0 && data[0] == '\n' {
			advance = 1
		}
		from := max(advance, searched)
		if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
			searched = 0
			afterCR = data[from+i] == '\r'
			return from + i + 1, data[advance : from+i], nil
		}
		if atEOF && len(data) > advance {
			searched = 0
			return len(data), data[advance:], nil
		}
		searched = len(data)
		return 0, nil, nil
	}
}
