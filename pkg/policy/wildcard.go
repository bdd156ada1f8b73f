package policy

import "strings"

// wildcards names the bytes of a pattern that stand for any run of bytes, and for any one byte.
type wildcards struct{ run, one byte }

func plainWildcards() wildcards { return wildcards{'*', '?'} }

// hiddenWildcards are bytes that UTF-8 never holds, for a pattern in which * and ? stand for themselves.
func hiddenWildcards() wildcards { return wildcards{0xFF, 0xFE} }

func matchWildcards(pattern, text string) bool { return plainWildcards().match(pattern, text) }

// match never backtracks: the pieces between runs are each found at their leftmost place, in one pass over text.
func (w wildcards) match(pattern, text string) bool {
	at := 0
	for ; at < len(pattern) && pattern[at] != w.run; at++ {
		if at == len(text) || pattern[at] != text[at] && pattern[at] != w.one {
			return false
		}
	}
	if at == len(pattern) {
		return at == len(text)
	}
	pattern, text = pattern[at+1:], text[at:]
	for {
		end := strings.IndexByte(pattern, w.run)
		if end < 0 {
			return len(text) >= len(pattern) && w.match(pattern, text[len(text)-len(pattern):])
		}
		start := w.find(pattern[:end], text)
		if start < 0 {
			return false
		}
		pattern, text = pattern[end+1:], text[start+end:]
	}
}

// find returns the first index in text of a piece without runs, or -1.
func (w wildcards) find(piece, text string) int {
	if len(piece) > len(text) {
		return -1
	}
	if strings.IndexByte(piece, w.one) < 0 {
		return strings.Index(text, piece)
	}
	return w.findWithGaps(piece, text)
}

// findWithGaps is the shift-and search: bit i of the state says that piece[:i+1] ends at the current byte.
// A piece of more than 64 bytes takes one pass for each 64, and each pass hands the next its top bit.
func (w wildcards) findWithGaps(piece, text string) int {
	var carried []bool
	if len(piece) > 64 {
		carried = make([]bool, len(text))
	}
	for done := 0; done < len(piece); done += 64 {
		word := piece[done:min(done+64, len(piece))]
		var accepts [256]uint64
		var gaps, state uint64
		for i := range len(word) {
			accepts[word[i]] |= 1 << i
			if word[i] == w.one {
				gaps |= 1 << i
			}
		}
		open, last := done == 0, done+len(word) == len(piece)
		for i := range len(text) {
			state <<= 1
			if open {
				state |= 1
			}
			state &= accepts[text[i]] | gaps
			ends := state>>(len(word)-1)&1 == 1
			if last && ends {
				return i + 1 - len(piece)
			}
			if carried != nil {
				open, carried[i] = done == 0 || carried[i], ends
			}
		}
	}
	return -1
}
