package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Place is where a right holds.
type Place struct {
	// Path is a pattern of "bucket/key". One without a slash is about buckets and all that is in them, so "*" is
	// everywhere. It is empty for calls that name no bucket. A variable stays as written if its value does not matter.
	Path string `json:"path"`
	// Except lists the parts in which the right does not hold, or holds on other conditions.
	Except []string `json:"except"`
	// AndSimilar says that Path is one of many patterns with several wildcards, and that others may belong here too.
	AndSimilar bool `json:"andSimilar,omitzero"`
	// Bundled lists, sorted, all the patterns for which Path or an entry of Except stands in that way.
	Bundled []string `json:"-"`
	// Unreplaced says that a variable in Path has no value, so that the server takes it for part of a name.
	Unreplaced bool `json:"unreplaced,omitzero"`
	// MatchesKeys says that Path, though it has no slash, is held against all of "bucket/key", as "*tmp*" is.
	MatchesKeys bool `json:"matchesKeys,omitzero"`
}

// Bucket returns the name, or the pattern, of the place's buckets.
func (p Place) Bucket() string {
	bucket, _, _ := strings.Cut(p.Path, "/")
	return bucket
}

// String gives the place as a phrase.
func (p Place) String() string {
	const shown = 4
	text := p.Path
	switch text {
	case "":
		return "the server"
	case "*":
		text = "every bucket"
	}
	text += p.reading()
	if p.AndSimilar {
		text += " and similar paths"
	}
	if len(p.Except) > 0 {
		text += " except " + phrase.Some(p.Except, shown)
	}
	return text
}

// reading tells apart two places with one Path, which is read in another way for each.
func (p Place) reading() string {
	switch {
	case p.Unreplaced:
		return " (literally: the variable has no value)"
	case p.MatchesKeys:
		return " (in the bucket's name or the key)"
	default:
		return ""
	}
}

// Right is one verb in one place: something that a set holds, gains or loses.
type Right struct {
	Verb  Verb  `json:"verb"`
	Place Place `json:"place"`
	// Calls are those of the verb that it is about. They may be fewer than all.
	Calls []string `json:"calls"`
	// Conditional says that it holds only for some requests, and Conditions on what that depends.
	Conditional bool     `json:"conditional"`
	Conditions  []string `json:"conditions"`
	// DestroysVersions and Admin mark the rights that deserve a second look.
	DestroysVersions bool `json:"destroysVersions"`
	Admin            bool `json:"admin"`
	// Sources are policies that give it. They are empty for root, and where no Allow is needed.
	Sources []iam.Source `json:"-"`
	// Server is set by ComparePolicies for a difference that not all of the servers have.
	Server string `json:"server,omitzero"`
	// Example is a request of the right, as the server that allows it names the call.
	Example Request `json:"example"`

	// prefixes, if there are any, are the folders to which a listing's conditions confine it, and say nothing more.
	prefixes []string
}

// String gives the right as a phrase, such as "write on ledger".
func (r Right) String() string {
	return Row{Place: r.Place, Conditions: r.Conditions, Rights: []Right{r}}.String()
}

// Row is the rights that hold in one place on the same conditions.
type Row struct {
	Place      Place    `json:"place"`
	Conditions []string `json:"conditions"`
	// Rights has one entry for each verb, in the order of Verbs.
	Rights []Right `json:"rights"`
}

// Rows groups rights by place and conditions. Rights on the server itself come first. A listing that is confined to
// some folders is in the row of each.
func Rows(rights []Right) []Row {
	rows := []Row{}
	for rest := sortRights(byListedFolder(rights)); len(rest) > 0; {
		end := 1
		for end < len(rest) && compareScopes(&rest[0], &rest[end]) == 0 {
			end++
		}
		rows = append(rows, Row{Place: rest[0].Place, Conditions: rest[0].Conditions, Rights: rest[:end:end]})
		rest = rest[end:]
	}
	return rows
}

func byListedFolder(rights []Right) []Right {
	if !slices.ContainsFunc(rights, func(right Right) bool { return len(right.prefixes) > 0 }) {
		return rights
	}
	var placed []Right
	for _, right := range rights {
		if len(right.prefixes) == 0 {
			placed = append(placed, right)
		}
		bucket := right.Place.Path
		right.Conditions = slices.DeleteFunc(slices.Clone(right.Conditions), func(condition string) bool {
			return strings.HasPrefix(condition, "if "+prefixKey+" ")
		})
		for _, prefix := range right.prefixes {
			right.Place.Path, right.Conditional = bucket+"/"+prefix, len(right.Conditions) > 0
			placed = append(placed, right)
		}
	}
	return placed
}

// Right returns the row's entry for a verb.
func (r Row) Right(verb Verb) (Right, bool) {
	i := slices.IndexFunc(r.Rights, func(right Right) bool { return right.Verb == verb })
	if i < 0 {
		return Right{}, false
	}
	return r.Rights[i], true
}

// String gives the row as a phrase, such as "read, list on ledger".
func (r Row) String() string {
	const shownCalls, shownConditions = 3, 3
	verbs := make([]string, len(r.Rights))
	for i, right := range r.Rights {
		verbs[i] = string(right.Verb)
		if right.Verb == Administer || right.Verb == Other || right.Verb == OwnAccount {
			verbs[i] += " (" + phrase.Some(right.Calls, shownCalls) + ")"
		}
	}
	text := strings.Join(verbs, ", ")
	if r.Place.Path != "" {
		text += " on " + r.Place.String()
	}
	if len(r.Conditions) > 0 {
		text += ", " + phrase.Some(r.Conditions, shownConditions)
	}
	return text
}

func compareScopes(a, b *Right) int {
	if a.Server != b.Server || a.Place.Path != b.Place.Path {
		return cmp.Or(strings.Compare(a.Server, b.Server), strings.Compare(a.Place.Path, b.Place.Path))
	}
	return cmp.Or(strings.Compare(a.Place.reading(), b.Place.reading()),
		slices.Compare(a.Conditions, b.Conditions), slices.Compare(a.Place.Except, b.Place.Except))
}

// sortRights returns a copy in order of place and then of verb. It is never nil, so it encodes as [].
func sortRights(rights []Right) []Right {
	// A right is large, so each is moved only once.
	order := make([]int, len(rights))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		if byScope := compareScopes(&rights[i], &rights[j]); byScope != 0 {
			return byScope
		}
		return cmp.Or(rights[i].Verb.rank()-rights[j].Verb.rank(), i-j)
	})
	sorted := make([]Right, len(rights))
	for i, from := range order {
		sorted[i] = rights[from]
	}
	return sorted
}

// scopeKey identifies a right, but for its calls.
func (r Right) scopeKey() string {
	parts := slices.Concat([]string{string(r.Verb), r.Place.Path, r.Place.reading()}, r.Place.Except, []string{""},
		r.Conditions)
	return strings.Join(parts, "\x00")
}
