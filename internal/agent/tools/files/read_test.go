package files

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/sessionlog"
)

func TestReadShowsAWindowOfLines(t *testing.T) {
	s := newSession(t)
	s.expect(s.use("read", nil), "FS_NOT_FOUND")
	s.save("\ufeffa\r\nb\r\nc\r\nd")
	s.expect(s.use("read", nil), "<content>\n1: a\n2: b\n3: c\n4: d\n\n(The file ends here, at line 4.)")
	s.expect(s.use("read", args{"offset": 2, "limit": 2}), "<content>\n2: b\n3: c\n\n(Lines 2-3 of 4. The next is line 4.)")
	s.expect(s.use("read", args{"offset": 5}), "f ends at line 4")
	s.expect(s.use("read", args{"limit": -1}), "INVALID_ARGS")
	s.expect(s.use("str_replace_editor", args{"command": "view", "view_range": []int{3, -1}}), "     3  c\n     4  d\n(The file ends")
}

func TestReadIsBoundedInLinesAndBytes(t *testing.T) {
	s := newSession(t)
	s.save(strings.Repeat("x\n", 2500))
	s.expect(s.use("read", args{"limit": 9999}), "(Lines 1-2000 of 2500.")
	s.save(strings.Repeat(strings.Repeat("x", 1023)+"\n", 100))
	s.expect(s.use("read", nil), "(Lines 1-50 of 100.")
}

func TestCutLineIsSeenOnlyWhenReadAlone(t *testing.T) {
	s := newSession(t)
	s.save("a\n" + strings.Repeat("x", 3000) + "\n")
	s.expect(s.use("read", nil), "x [cut; the line has 3000 bytes]")
	s.expect(s.use("write", args{"content": "new"}), "you have not seen lines 2 in full")
	s.expect(s.use("read", args{"offset": 2, "limit": 1}), strings.Repeat("x", 3000))
	s.expect(s.use("write", args{"content": "new"}), "updated")
}

func TestEditOfABinaryFileDoesNotAdviseAnotherRead(t *testing.T) {
	s := newSession(t)
	s.save("a\x00b")
	s.expect(s.use("read", nil), "FS_NOT_TEXT")
	s.expect(s.use("edit", replacing("a", "c")), "FS_NOT_TEXT")
}

func TestReadImage(t *testing.T) {
	s := newSession(t)
	s.tools.Tools.Add(ImageTool(s.Workspace, sessionlog.Attachments(t.TempDir())))
	var encoded bytes.Buffer
	s.check(png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 3, 2))))
	s.save(encoded.String())
	s.expect(s.use("read_image", nil), "f is 3 by 2 pixels")
	s.save("text")
	s.expect(s.use("read_image", nil), "NOT_AN_IMAGE")
}
