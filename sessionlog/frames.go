package sessionlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var frameMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// The options are constant and valid, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		enc, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true))
		return enc
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		dec, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(4<<30))
		return dec
	})
)

// contents is a log file, split at the point where a crash cut it short.
type contents struct {
	lines    []byte // the whole lines of the sound part
	sound    int    // that part's length in the file
	salvaged []byte // the whole lines that the rest still yields
}

func splitPlain(file []byte) contents {
	lines := wholeLines(file)
	return contents{lines: lines, sound: len(lines)}
}

func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }

// splitFrames decodes concatenated zstd frames. With an error it returns those before the damage.
func splitFrames(file []byte) (c contents, _ error) {
	var batches [][]byte
	defer func() { c.lines = bytes.Join(batches, nil) }()
	for c.sound < len(file) {
		rest := file[c.sound:]
		// A power cut can leave zeros where the last blocks should be.
		if rest[0] == 0 && len(bytes.TrimLeft(rest, "\x00")) == 0 {
			break
		}
		batch, size, err := decodeFrame(rest)
		if errors.Is(err, io.ErrUnexpectedEOF) && !holdsFrame(rest[1:]) {
			c.salvaged = salvage(rest)
			break
		}
		if err == nil && !bytes.HasSuffix(batch, []byte("\n")) {
			err = errors.New("it ends inside a line")
		}
		if err != nil {
			return c, fmt.Errorf("the frame at byte %d: %w", c.sound, err)
		}
		batches = append(batches, batch)
		c.sound += size
	}
	return c, nil
}

// decodeFrame decodes the frame that data starts with, and returns its size.
// The error is io.ErrUnexpectedEOF only if data ends before the frame does.
func decodeFrame(data []byte) (batch []byte, size int, err error) {
	var h zstd.Header
	if err := h.Decode(data); err != nil {
		return nil, 0, err
	}
	if h.Skippable {
		return nil, 0, errors.New("skippable frames are not part of the format")
	}
	size = h.HeaderSize
	for last := false; !last; {
		if size+3 > len(data) {
			return nil, 0, io.ErrUnexpectedEOF
		}
		block := int(data[size]) | int(data[size+1])<<8 | int(data[size+2])<<16
		length := block >> 3
		if runLength := block>>1&3 == 1; runLength {
			length = 1
		}
		size, last = size+3+length, block&1 == 1
	}
	if h.HasCheckSum {
		size += 4
	}
	if size > len(data) {
		return nil, 0, io.ErrUnexpectedEOF
	}
	if batch, err = decompressor().DecodeAll(data[:size], nil); err != nil {
		return nil, 0, errors.New(err.Error()) // unwrapped, so that it never reads as a short file
	}
	return batch, size, nil
}

// holdsFrame tells a damaged length field in the middle of a log from a torn end.
func holdsFrame(data []byte) bool {
	for {
		at := bytes.Index(data, frameMagic)
		if at < 0 {
			return false
		}
		if _, _, err := decodeFrame(data[at:]); err == nil {
			return true
		}
		data = data[at+1:]
	}
}

func salvage(torn []byte) []byte {
	dec, err := streamFrames(bytes.NewReader(torn))
	if err != nil {
		return nil
	}
	defer dec.Close()
	text, _ := io.ReadAll(dec) // always fails, after the blocks that are whole
	return wholeLines(text)
}

func streamFrames(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
}
