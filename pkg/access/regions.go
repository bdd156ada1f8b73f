package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/glob"
	"github.com/rcadm/rcadm/pkg/policy"
)

// patch is a class of resources, with a mark that says what holds there.
type patch struct {
	glob.Class
	// held says that something holds there, and terms under which conditions. They are empty for none.
	held  bool
	terms string
}

// region is a patch, with the others that lie within its patterns and do not share what holds there.
type region struct {
	patch      int
	exceptions []int
}

// regionsOf describes where something holds by as few regions as it can, widest first.
//
// One patch lies within another if it is in all of the other's sets. A folder's own key is never listed as an
// exception, and has a region only if no other takes it in.
func regionsOf(patches []patch) []region {
	if !slices.ContainsFunc(patches, func(p patch) bool { return p.held }) {
		return nil
	}
	m := newPatchMap(patches)
	var regions []region
	covered := make([]bool, len(patches))
	for _, i := range m.order {
		if !patches[i].held || covered[i] {
			continue
		}
		found := region{patch: i}
		excepted := func(sets []int) bool {
			return slices.ContainsFunc(found.exceptions, func(exception int) bool { return m.holds(exception, sets) })
		}
		for _, j := range m.within(i) {
			inner := patches[j]
			switch {
			case inner.Form == glob.Folder:
				covered[j] = covered[j] || !excepted(inner.Sets) || !excepted(inner.SetsWithoutSlash)
			case inner.Form != patches[i].Form, excepted(m.sets[j]):
			case inner.held && inner.terms == patches[i].terms:
				covered[j] = true
			case !inner.held || patches[i].terms == "":
				found.exceptions = append(found.exceptions, j)
			}
		}
		regions = append(regions, found)
	}
	return regions
}

// patchMap knows which patches lie within which.
type patchMap struct {
	sets [][]int
	// order lists the patches, each before those within it, and members does so for those of each set.
	order   []int
	members map[int][]int
}

func newPatchMap(patches []patch) patchMap {
	m := patchMap{sets: make([][]int, len(patches)), order: make([]int, len(patches)), members: map[int][]int{}}
	for i, patch := range patches {
		m.sets[i], m.order[i] = setsOf(patch.Class), i
	}
	slices.SortStableFunc(m.order, func(i, j int) int {
		return cmp.Or(cmp.Compare(patches[i].Form, patches[j].Form), len(m.sets[i])-len(m.sets[j]))
	})
	for _, i := range m.order {
		for _, set := range m.sets[i] {
			m.members[set] = append(m.members[set], i)
		}
	}
	return m
}

// holds reports whether what is in some sets lies within a patch.
func (m patchMap) holds(outer int, sets []int) bool {
	return !slices.ContainsFunc(m.sets[outer], func(set int) bool { return !slices.Contains(sets, set) })
}

// within returns, in order, the patches that lie within one.
func (m patchMap) within(outer int) []int {
	candidates := m.order
	for _, set := range m.sets[outer] {
		if len(m.members[set]) < len(candidates) {
			candidates = m.members[set]
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(inner int) bool { return !m.holds(outer, m.sets[inner]) })
}

// namer puts classes of resources into words.
type namer struct {
	places []placeSet
	// asWritten leaves variables in place of their values.
	asWritten bool
}

// name returns a pattern for a class: where the patterns that hold it overlap. Partial says that the class goes on
// in other patterns of a set.
func (n namer) name(class glob.Class) (name string, partial bool) {
	var texts []string
	for _, set := range setsOf(class) {
		patterns := n.places[set]
		pattern := patterns[0]
		if len(patterns) > 1 {
			matches := func(pattern policy.Pattern) bool { return pattern.Glob.Match(class.Example) }
			pattern, partial = patterns[max(0, slices.IndexFunc(patterns, matches))], true
		}
		text := pattern.Glob.String()
		if n.asWritten {
			text = pattern.Text
		}
		if class.Form == glob.Bucket {
			text, _, _ = strings.Cut(text, "/")
		}
		texts = append(texts, text)
	}
	slices.SortStableFunc(texts, func(a, b string) int { return len(b) - len(a) })
	name = "*"
	for i, text := range texts {
		if i == 0 {
			name = text
		} else if both, met := glob.Meet(name, text); met {
			name = both
		}
	}
	return name, partial
}

// bundled returns the patterns of each set of several that holds a class.
func (n namer) bundled(class glob.Class) []string {
	var texts []string
	for _, set := range setsOf(class) {
		if len(n.places[set]) > 1 {
			for _, pattern := range n.places[set] {
				texts = append(texts, pattern.Text)
			}
		}
	}
	return texts
}

// unreplaced reports whether a patch lies in a pattern whose variable has no value, and so is part of a name.
func (p patch) unreplaced() bool { return strings.Contains(p.Example, "${") }

// exceptions returns, sorted, the names of what a region leaves out. A variable without a value keeps nobody from
// anything real, yet would be read as keeping each from their own folder, so such a part is not named.
func (n namer) exceptions(patches []patch, region region) []string {
	var names []string
	for _, at := range region.exceptions {
		if !patches[at].unreplaced() {
			name, _ := n.name(patches[at].Class)
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
