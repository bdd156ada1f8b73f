package access

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/glob"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// rightsReport puts into words what only one side of each table allows.
type rightsReport struct {
	*comparison
	// anyName says that the users' names make no difference, though they are known.
	anyName bool
	rights  [sides][]Right
	// index finds a right by its scope, and reported says for whom a call on a path is listed.
	index    [sides]map[string]int
	reported [sides]map[callOnPath][]listing
}

// listing is a holder for which a call on a path was reported, with the parts that were left out.
type listing struct {
	holder  int
	singled []string
	except  []string
}

type callOnPath struct {
	call *call
	path string
}

func (r *rightsReport) add(t *table) {
	for side := range sides {
		differs := func(cell cell) bool { return cell.sureness(side) > 0 }
		if !slices.ContainsFunc(t.cells, differs) {
			continue
		}
		cells := t.cells
		if t.purges() {
			cells = t.purgedCells(side)
		}
		patches, conditions := make([]patch, len(cells)), make([][]string, len(cells))
		for i, cell := range cells {
			patches[i] = patch{Class: t.cells[i].resource, held: differs(cell)}
			if patches[i].held {
				conditions[i] = t.conditionsOf(&cell, side)
				patches[i].terms = strings.Join(conditions[i], "\n")
			}
		}
		namer := namer{places: t.places, asWritten: r.anyName || len(t.holder.facts) > 0}
		for _, region := range regionsOf(patches) {
			right := Right{Place: namer.place(patches, region), Conditions: conditions[region.patch]}
			if inOneBucket(right.Place.Path) && len(right.Place.Except) == 0 {
				right.prefixes = t.listedFolders(&cells[region.patch], right.Conditions, namer.asWritten)
			}
			r.addRegion(t, &cells[region.patch], side, right)
		}
	}
}

func (n namer) place(patches []patch, region region) Place {
	place := Place{Except: []string{}}
	if patches[region.patch].Example == "" {
		return place
	}
	place.Path, place.AndSimilar = n.name(patches[region.patch].Class)
	shorten := wholeBucket
	if patches[region.patch].Form != glob.Bucket {
		shorten = func(path string) string { return wholeBucket(withSlash(path)) }
		place.MatchesKeys = reachesIntoKeys(withSlash(place.Path))
	}
	place.Path, place.Unreplaced = shorten(place.Path), patches[region.patch].unreplaced()
	for _, name := range n.exceptions(patches, region) {
		place.Except = append(place.Except, shorten(name))
	}
	for _, at := range append([]int{region.patch}, region.exceptions...) {
		place.Bundled = append(place.Bundled, n.bundled(patches[at].Class)...)
	}
	slices.Sort(place.Bundled)
	place.Bundled = slices.Compact(place.Bundled)
	return place
}

// reachesIntoKeys reports whether a pattern of objects looks like one of buckets, and yet tests the key too.
func reachesIntoKeys(path string) bool {
	return !strings.Contains(path, "/") && strings.Contains(strings.TrimRight(path, "*"), "*")
}

// withSlash writes the objects "*.csv" as "*/*.csv", so that they are not taken for buckets of that name.
// With several stars, there is no telling which one holds the slash.
func withSlash(path string) string {
	if reachesIntoKeys(path) && strings.Count(path, "*") == 1 {
		return strings.Replace(path, "*", "*/*", 1)
	}
	return path
}

// wholeBucket shortens "ledger/*" to "ledger", so that rights on a bucket and on its objects share a place.
func wholeBucket(path string) string {
	if bucket, key, _ := strings.Cut(path, "/"); key == "*" {
		return bucket
	}
	return path
}

// addRegion records a right for each verb of the table's calls.
func (r *rightsReport) addRegion(t *table, cell *cell, side int, scope Right) {
	if r.index[side] == nil {
		r.index[side], r.reported[side] = map[string]int{}, map[callOnPath][]listing{}
	}
	scope.Conditions = slices.Concat(scope.Conditions, t.holder.singled)
	if t.holder.kind != "" && t.holder.kind != CallerFederated {
		scope.Conditions = append(scope.Conditions, "for a "+string(t.holder.kind))
	}
	scope.Conditions = iam.NameSet(scope.Conditions)
	entries := map[Verb]int{}
	for _, call := range t.calls {
		if r.reportedForAnother(t.holder, side, call, scope.Place) {
			continue
		}
		at, known := entries[call.verb]
		if !known {
			example, verdict, confirmed := t.example(cell, call, side)
			if !confirmed {
				return
			}
			at = r.entry(side, scope, call.verb, example, verdict)
			entries[call.verb] = at
		}
		right := &r.rights[side][at]
		if i, listed := slices.BinarySearch(right.Calls, call.names[side]); !listed {
			right.Calls = slices.Insert(right.Calls, i, call.names[side])
		}
	}
}

// reportedForAnother reports whether a more ordinary holder has shown the same difference already,
// in no less of the place.
func (r *rightsReport) reportedForAnother(current holder, side int, call *call, place Place) bool {
	if current.count == 1 {
		return false
	}
	key := callOnPath{call, place.Path}
	covered := slices.ContainsFunc(r.reported[side][key], func(earlier listing) bool {
		return earlier.holder != current.number && len(iam.Without(earlier.singled, current.singled)) == 0 &&
			len(iam.Without(earlier.except, place.Except)) == 0
	})
	if !covered {
		r.reported[side][key] = append(r.reported[side][key], listing{current.number, current.singled, place.Except})
	}
	return covered
}

// entry returns the index of the right with a verb in a scope, and makes it if need be.
func (r *rightsReport) entry(side int, right Right, verb Verb, example Request, verdict iam.Verdict) int {
	right.Verb, right.Example, right.Conditional = verb, example, len(right.Conditions) > 0
	right.DestroysVersions, right.Admin = verb == DestroyVersions || verb == ForceDelete, verb == Administer
	if right.Admin && right.Place.Path == "*" && len(right.Place.Except) == 0 {
		right.Place.Path = ""
	}
	key := right.scopeKey()
	at, known := r.index[side][key]
	if !known {
		at, r.rights[side] = len(r.rights[side]), append(r.rights[side], right)
		r.index[side][key] = at
	}
	sources := &r.rights[side][at].Sources
	if verdict.Reason == iam.ReasonAllow && !slices.Contains(*sources, verdict.Source) {
		*sources = append(*sources, verdict.Source)
	}
	return at
}

// conditionsOf says on what it depends whether only one side allows a request of a cell. It is empty if nothing does.
func (t *table) conditionsOf(cell *cell, side int) []string {
	var deciding, settled groupSet
	for _, inside := range cell.outcomes {
		for _, outside := range cell.outcomes {
			bothPlain := !inside.incidental && !outside.incidental
			onlyFurther := inside.incidental && !outside.incidental && !cell.outcomes[0].onlyFor(side)
			if inside.onlyFor(side) && !outside.onlyFor(side) && (bothPlain || onlyFurther) {
				deciding |= inside.applying ^ outside.applying
			}
		}
	}
	if deciding == 0 {
		return nil
	}
	for _, i := range cell.live {
		if len(t.atoms[i].tests) == 0 {
			settled |= t.atoms[i].group
		}
	}
	var conditions, triggers []string
	for _, i := range cell.live {
		atom := &t.atoms[i]
		switch {
		case atom.group&deciding&^settled == 0:
		case atom.rule == nil:
			triggers = append(triggers, t.tests[atom.tests[0]].fact)
		case (atom.side == side) == (atom.Effect == policy.Allow):
			conditions = append(conditions, "if "+t.describeTests(atom))
		default:
			conditions = append(conditions, "unless "+t.describeTests(atom))
		}
	}
	isPlain := func(inside outcome) bool { return inside.onlyFor(side) && !inside.incidental }
	needsTrigger := len(conditions) == 0 || len(triggers) > 0 && !slices.ContainsFunc(cell.outcomes, isPlain)
	conditions = withoutOverruled(iam.NameSet(conditions))
	if needsTrigger {
		conditions = append(conditions, "if the upload also sets "+describeTriggers(triggers))
	}
	return conditions
}

// withoutOverruled is for an Allow of the other side that makes the one test which is needed, and is overruled there.
func withoutOverruled(conditions []string) []string {
	if len(conditions) < 2 {
		return conditions
	}
	needed, isNeeded := strings.CutPrefix(conditions[0], "if ")
	if isNeeded && !strings.HasPrefix(conditions[1], "if ") {
		return iam.Without(conditions, []string{"unless " + needed})
	}
	return conditions
}

// listedFolders returns the patterns to which some conditions confine a listing, or nil if they say anything else.
func (t *table) listedFolders(cell *cell, conditions []string, asWritten bool) []string {
	if !t.calls[0].kind.lists {
		return nil
	}
	var folders, explained []string
	for _, i := range cell.live {
		atom := &t.atoms[i]
		if len(atom.tests) != 1 || !slices.Contains(conditions, "if "+t.describeTests(atom)) {
			continue
		}
		condition := t.tests[atom.tests[0]].condition
		if condition.Key != prefixKey || condition.Operator != "StringLike" {
			return nil
		}
		explained = append(explained, t.describeTests(atom))
		for _, value := range condition.Values {
			if !strings.HasSuffix(value, "/*") {
				return nil
			}
			if !asWritten {
				value = atom.request.Resolve(value)
			}
			folders = append(folders, value)
		}
	}
	if len(iam.NameSet(explained)) < len(conditions) {
		return nil
	}
	return iam.NameSet(folders)
}

// describeTests leaves out no value, since rights are told apart, and accepted, by their conditions.
func (t *table) describeTests(atom *atom) string {
	parts := make([]string, len(atom.tests))
	for i, test := range atom.tests {
		condition := t.tests[test].condition
		parts[i] = condition.Key + " " + condition.Operator + " " + strings.Join(iam.NameSet(quoted(condition.Values)), ", ")
	}
	return strings.Join(parts, " and ")
}

func describeTriggers(keys []string) string {
	if slices.Contains(keys, tagKeysKey) {
		return "tags or a lock"
	}
	return "a lock"
}
