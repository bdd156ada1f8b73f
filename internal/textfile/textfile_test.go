package textfile_test

import (
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/textfile"
)

func secretIn(content string) (string, error) {
	text, err := textfile.ReadFrom(strings.NewReader(content), "file", 16)
	if err != nil {
		return "", err
	}
	return textfile.Secret(text, "file")
}

func TestEveryEditorSavesTheSameSecret(t *testing.T) {
	for name, content := range map[string]string{
		"bare": "é b", "newline": "é b\n", "CRLF": "é b\r\n", "blank last line": "é b\n\n", "line of spaces": "é b\n  \n", "BOM": "\xef\xbb\xbfé b\r\n",
		"UTF-16LE": "\xff\xfe\xe9\x00 \x00b\x00\r\x00\n\x00", "UTF-16BE": "\xfe\xff\x00\xe9\x00 \x00b",
	} {
		if secret, err := secretIn(content); err != nil || secret != "é b" {
			t.Errorf("%s: got %q, %v", name, secret, err)
		}
	}
}

func TestAnAmbiguousFileNamesItsFault(t *testing.T) {
	for content, want := range map[string]string{
		"caf\xe9": "neither UTF-8", "a\x00b\x00": "neither UTF-8", "\r\n": "is empty", "user\nsecret\n": "several lines",
		strings.Repeat("x", 17): "larger than the limit",
	} {
		if _, err := secretIn(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
