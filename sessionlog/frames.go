package sessionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var frameMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

const checksumSize = 4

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
	batches  [][]byte // the intact part, in runs of whole lines
	intact   int      // that part's length in the file
	salvaged []byte   // the whole lines that the rest still yields
}

func splitPlain(file []byte) contents {
	lines := wholeLines(file)
	c := contents{batches: [][]byte{lines}, intact: len(lines)}
	if last := file[len(lines):]; json.Valid(last) { // all but the newline, as an editor may save it
		c.salvaged = slices.Concat(last, []byte("\n"))
	}
	return c
}

func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }

// splitFrames decodes concatenated zstd frames. With an error it returns those before the damage.
func splitFrames(file []byte) (c contents, _ error) {
	for c.intact < len(file) {
		rest := file[c.intact:]
		batch, size, err := decodeFrame(rest)
		if err != nil && isTorn(rest) {
			c.salvaged = salvage(rest)
			break
		}
		if err == nil && !bytes.HasSuffix(batch, []byte("\n")) {
			err = errors.New("it ends inside a line")
		}
		if err != nil {
			return c, fmt.Errorf("the frame at byte %d: %w", c.intact, err)
		}
		c.batches = append(c.batches, batch)
		c.intact += size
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
		// A block's header has three bytes: one bit that marks the last block, two for its type, and then its length.
		block := int(data[size]) | int(data[size+1])<<8 | int(data[size+2])<<16
		length := block >> 3
		if runLength := block>>1&3 == 1; runLength {
			length = 1 // the one byte that is repeated
		}
		size += 3 + length
		last = block&1 == 1
	}
	if h.HasCheckSum {
		size += checksumSize
	}
	if size > len(data) {
		return nil, 0, io.ErrUnexpectedEOF
	}
	if batch, err = decompressor().DecodeAll(data[:size], nil); err != nil {
		return nil, 0, errors.New(err.Error()) // unwrapped, so that it never reads as a short file
	}
	return batch, size, nil
}

// isTorn reports whether a crash explains data, which does not start with an intact frame.
func isTorn(data []byte) bool {
	data = beforeZeros(data)
	_, _, err := decodeFrame(data)
	cutShort := errors.Is(err, io.ErrUnexpectedEOF)
	return len(data) == 0 || (cutShort && !holdsFrame(data[1:]))
}

// beforeZeros drops the zeros that a power cut can leave in place of the file's last blocks. One to three zeros stay,
// since they may be a part of the last frame's checksum.
func beforeZeros(data []byte) []byte {
	if kept := bytes.TrimRight(data, "\x00"); len(kept) == 0 || len(data)-len(kept) >= checksumSize {
		return kept
	}
	return data
}

// holdsFrame reports whether an intact frame starts anywhere in data. If one follows a frame that seems cut short, that
// frame's length field is damaged, and the log is not just torn at its end.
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
	dec, err := streamFrames(bytes.NewReader(beforeZeros(torn)))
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
