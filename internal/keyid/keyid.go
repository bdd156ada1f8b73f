// Package keyid makes access keys that say where they come from.
//
// No server records who made a key, for how long, or which key it replaced, and anybody may change an expiry.
// An access key never changes, and every machine sees it. So it is made of:
//
//   - a mark, for what made it;
//   - a tag, which all the keys of one lineage share;
//   - its generation, which counts the keys before it;
//   - a trace of its predecessor;
//   - after a rotation a trace of the key before that, and otherwise its lifetime;
//   - random characters.
//
// Any other access key is generation 0 of a lineage of its own.
package keyid

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
)

// The zero in a mark is in no word, and in no key that iam.NewAccessKey returns.
const (
	markGenerated = "R0A"
	// markRotatedGenerated is for a rotation in a lineage that has had a generated key.
	markRotatedGenerated = "R0B"
	markRotated          = "R0T"
)

const (
	markLength   = 3
	tagLength    = 5
	numberLength = 3
	traceLength  = 2

	numberBase = 36
	// largestNumber is five years in hours. Generation 1 follows it, and a longer lifetime counts as this one.
	largestNumber = numberBase*numberBase*numberBase - 1
	alphabet      = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// ID is what an access key says of itself.
type ID struct {
	AccessKey string
	// Lineage is the tag that the key shares with its predecessors and successors.
	Lineage string

	mark       string
	generation int
	// traces are those of its predecessors, the nearest first.
	traces []string
	hours  int
}

// Of reads an access key.
func Of(accessKey string) ID {
	mark := accessKey[:min(markLength, len(accessKey))]
	isMarked := mark == markGenerated || mark == markRotatedGenerated || mark == markRotated
	if !isMarked || len(accessKey) != iam.MaxAccessKeyLength || strings.Trim(accessKey, alphabet) != "" {
		return ID{AccessKey: accessKey, Lineage: digest(accessKey)[:tagLength]}
	}
	rest := accessKey[markLength:]
	next := func(length int) (field string) {
		field, rest = rest[:length], rest[length:]
		return field
	}
	id := ID{AccessKey: accessKey, mark: mark}
	id.Lineage = next(tagLength)
	id.generation = parseNumber(next(numberLength))
	id.traces = []string{next(traceLength)}
	if id.IsGenerated() {
		id.hours = parseNumber(next(numberLength))
	} else {
		id.traces = append(id.traces, next(traceLength))
	}
	return id
}

// Generate returns the first access key of a lineage, for a manifest's entry or an onboarded application.
// The lifetime is 0 unless the key is to expire after a duration.
func Generate(lifetime time.Duration) string {
	random := Of(iam.NewAccessKey())
	return assemble(markGenerated, random.Lineage, formatNumber(0), random.trace(), formatNumber(hoursOf(lifetime)))
}

// Renew is Generate for the key that follows this one.
func (id ID) Renew(lifetime time.Duration) string {
	return assemble(markGenerated, id.Lineage, id.nextGeneration(), id.trace(), formatNumber(hoursOf(lifetime)))
}

// Rotate returns a new access key for the key that follows this one when somebody rotates it.
func (id ID) Rotate() string {
	mark := markRotated
	if id.ComesOfGenerated() {
		mark = markRotatedGenerated
	}
	earlier := strings.Repeat("0", traceLength)
	if id.generation > 0 {
		earlier = id.traces[0]
	}
	return assemble(mark, id.Lineage, id.nextGeneration(), id.trace(), earlier)
}

// IsMarked reports whether this package made the key.
func (id ID) IsMarked() bool { return id.mark != "" }

// IsGenerated reports whether Generate or Renew made the key.
func (id ID) IsGenerated() bool { return id.mark == markGenerated }

// ComesOfGenerated reports whether the key or any before it was generated.
func (id ID) ComesOfGenerated() bool { return id.IsGenerated() || id.mark == markRotatedGenerated }

// IsMadeForLessThan reports whether the key was generated with a lifetime, and that is shorter than this one.
func (id ID) IsMadeForLessThan(lifetime time.Duration) bool {
	return id.hours > 0 && id.hours < hoursOf(lifetime)
}

// StepsAfter returns how many generations this key is later than the other. It is 0 unless it is a later key of
// the same lineage.
func (id ID) StepsAfter(other ID) int {
	if id.Lineage != other.Lineage || id.generation == 0 {
		return 0
	}
	if other.generation == 0 {
		return id.generation
	}
	// The count goes round, so the later key is the one that is less than half a round ahead.
	steps := (id.generation - other.generation + largestNumber) % largestNumber
	if steps > largestNumber/2 {
		return 0
	}
	return steps
}

// Follows reports whether this is a later key of the other's lineage.
func (id ID) Follows(other ID) bool { return id.StepsAfter(other) > 0 }

// LatestAmong returns the last key of this one's lineage, which is itself unless some of the keys follow it.
// A new key must come after that one, since nothing shows the order of two keys of one generation.
func (id ID) LatestAmong(keys []iam.ServiceAccount) ID {
	for _, key := range keys {
		if other := Of(key.AccessKey); other.Follows(id) {
			id = other
		}
	}
	return id
}

// Succeeds is Follows, but tells apart the two branches that start when two servers each replace one key.
// Where the other is too far back to have left a trace, and one time in a thousand by chance, it cannot.
func (id ID) Succeeds(other ID) bool {
	steps := id.StepsAfter(other)
	return steps > len(id.traces) || steps > 0 && id.traces[steps-1] == other.trace()
}

func (id ID) nextGeneration() string { return formatNumber(id.generation%largestNumber + 1) }

func (id ID) trace() string { return digest(id.AccessKey)[tagLength:][:traceLength] }

func assemble(fields ...string) string {
	start := strings.Join(fields, "")
	return start + iam.NewAccessKey()[len(start):]
}

func hoursOf(lifetime time.Duration) int {
	if lifetime <= 0 {
		return 0
	}
	return int(min((lifetime-1)/time.Hour+1, largestNumber))
}

func formatNumber(number int) string {
	return fmt.Sprintf("%0*s", numberLength, strings.ToUpper(strconv.FormatInt(int64(number), numberBase)))
}

func parseNumber(field string) int {
	number, _ := strconv.ParseInt(field, numberBase, 32) // Of has checked that every character is a digit in this base.
	return int(number)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base32.StdEncoding.EncodeToString(sum[:])
}
