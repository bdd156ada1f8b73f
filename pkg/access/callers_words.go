package access

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/glob"
	"github.com/rcadm/rcadm/pkg/iam"
)

// factValue is one value of a fact about the caller, which stands for a class of them.
type factValue struct {
	values []string
	// class follows the fact's name, as in `is "admin"`. It is empty for the values that no policy singles out.
	class string
}

func exactValue(values []string) factValue {
	if len(values) == 0 {
		return factValue{class: "is absent"}
	}
	return factValue{values, "is " + strings.Join(quoted(values), "")}
}

// describeClass names every text of a class, since a reader would take its example for the only one.
func describeClass(automaton *glob.Automaton, sets []glob.Set, class glob.Class) string {
	hasWildcard := func(pattern glob.Pattern) bool { return !pattern.Literal() }
	var inside, outside []string
	for _, i := range class.Sets {
		if sets[i].IgnoreCase || slices.ContainsFunc(sets[i].Patterns, hasWildcard) {
			inside = append(inside, describeSet(sets[i]))
			continue
		}
		isElsewhere := func(text glob.Pattern) bool { return !slices.Equal(automaton.Matching(string(text)), class.Sets) }
		return "is " + describeSet(glob.Set{Patterns: slices.DeleteFunc(slices.Clone(sets[i].Patterns), isElsewhere)})
	}
	for i, set := range sets {
		set.Patterns = slices.DeleteFunc(slices.Clone(set.Patterns), func(pattern glob.Pattern) bool {
			return !set.IgnoreCase && slices.ContainsFunc(class.Sets, func(own int) bool {
				return !sets[own].IgnoreCase && !slices.ContainsFunc(sets[own].Patterns, pattern.MayMeet)
			})
		})
		if len(set.Patterns) > 0 && !slices.Contains(class.Sets, i) {
			outside = append(outside, describeSet(set))
		}
	}
	words := "matches " + strings.Join(iam.NameSet(inside), " and ")
	if len(outside) > 0 {
		words += " but not " + strings.Join(iam.NameSet(outside), " or ")
	}
	return words
}

func describeSet(set glob.Set) string {
	texts := make([]string, len(set.Patterns))
	for i, pattern := range set.Patterns {
		texts[i] = pattern.String()
	}
	words := strings.Join(quoted(iam.NameSet(texts)), " or ")
	if set.IgnoreCase {
		words += " in any letter case"
	}
	return words
}
