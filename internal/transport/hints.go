package transport

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// hintFiles bounds the cache. A topic's digest chooses its files, and it displaces another topic if all are taken.
const hintFiles = 1024

type hintFile struct {
	Topic string   `json:"topic"`
	Hints []string `json:"hints"`
}

// Hints returns what an earlier run noted about this server under a topic. Like all that is remembered, a hint only
// chooses what to ask for early, and anybody may have changed it.
func (e *Endpoint) Hints(topic string) []string {
	if e.memoryFile == "" {
		return nil
	}
	_, file := e.findHints(topic)
	return file.Hints
}

// KeepHints replaces the hints of a topic.
func (e *Endpoint) KeepHints(topic string, hints []string) {
	if e.memoryFile != "" {
		path, file := e.findHints(topic)
		file.Hints = hints
		keep(path, file)
	}
}

// findHints returns a topic's file, or else where to put it. A topic may be in one of three files, so that it seldom
// displaces another while there is room.
func (e *Endpoint) findHints(topic string) (path string, found hintFile) {
	sum := sha256.Sum256([]byte(e.String() + " " + topic))
	digest := hex.EncodeToString(sum[:16])
	for choice := range 3 {
		name := fmt.Sprint(binary.BigEndian.Uint16(sum[2*choice:]) % hintFiles)
		path = filepath.Join(filepath.Dir(e.memoryFile), "hints", name)
		content, err := os.ReadFile(path)
		var file hintFile
		if err != nil || json.Unmarshal(content, &file) != nil {
			break
		}
		if file.Topic == digest {
			return path, file
		}
	}
	return path, hintFile{Topic: digest}
}
