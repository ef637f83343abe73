package plain

// BOM is the byte order mark with which some editors, such as Notepad, begin a UTF-8 file.
const BOM = "\ufeff"

// CutBOM returns text without its byte order mark, and whether it had one.
func CutBOM[T string | []byte](text T) (rest T, found bool) {
	if len(text) < len(BOM) || string(text[:len(BOM)]) != BOM {
		return text, false
	}
	return text[len(BOM):], true
}

// TrimBOM returns text without its byte order mark.
func TrimBOM[T string | []byte](text T) T {
	rest, _ := CutBOM(text)
	return rest
}

// RestoreBOM begins text with one byte order mark, if the text that it replaces had one.
func RestoreBOM(text string, had bool) string {
	if !had {
		return text
	}
	return BOM + TrimBOM(text)
}
