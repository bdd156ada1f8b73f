package access

import (
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/glob"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// holder is one caller of an open set, with a value for each fact that is used as a variable.
// Facts that only conditions read are left to the search of contexts.
type holder struct {
	kind  CallerKind
	facts map[string][]string
	// singled has a condition for each fact whose value the policies single out. It names the value's whole class.
	singled []string
	// number is its place among the holders of the comparison, of which there are count.
	number, count int
}

// readings is what the statements of a comparison read about the caller.
type readings struct {
	// variables and conditions hold primary keys.
	variables, conditions []string
	// accessKey says that a variable stands for the access key.
	accessKey bool
}

func (r readings) has(match func(fact string) bool) bool {
	return slices.ContainsFunc(r.variables, match) || slices.ContainsFunc(r.conditions, match)
}

// hasDNAndLogin is true where a directory's user, who alone has two names, may be treated as no other caller is.
func (r readings) hasDNAndLogin() bool {
	read := slices.Concat(r.variables, r.conditions)
	return slices.Contains(read, dnKey) && slices.Contains(read, nameKey)
}

func isClaim(fact string) bool      { return strings.HasPrefix(fact, claimPrefix) }
func isCallerType(fact string) bool { return fact == callerTypeKey }

// factsOfVariable returns the primary keys of the facts that a side's server may replace a variable with.
func (c *comparison) factsOfVariable(side int, name string, kind CallerKind) []string {
	server := c.sets[side].server
	fromAccount := server.Evaluation.VariablesFromAccount
	switch {
	case !server.Catalog.Variables.Has(name), fromAccount && (name == secureKey || name == "aws:AccountId"):
		return nil
	case fromAccount && name == userIDKey:
		return []string{nameKey, "jwt:sub", callerTypeKey}
	case name == "aws:PrincipalType":
		return []string{callerTypeKey}
	default:
		return []string{c.sets[side].factOf(name, kind)}
	}
}

// eachText visits the resources of a rule, under an empty key, and the values of its conditions.
func (r rule) eachText(visit func(key, text string)) {
	for _, resources := range [...][]string{r.Resources, r.NotResources} {
		for _, resource := range resources {
			visit("", strings.TrimPrefix(resource, resourcePrefix))
		}
	}
	for _, condition := range r.Conditions {
		for _, value := range condition.Values {
			visit(condition.Key, value)
		}
	}
}

func (c *comparison) readings(kind CallerKind) readings {
	var read readings
	for _, rule := range c.rules {
		for _, condition := range rule.Conditions {
			read.conditions = append(read.conditions, c.sets[rule.side].factOf(condition.Key, kind))
		}
		rule.eachText(func(_, text string) {
			if !strings.Contains(text, "${") {
				return
			}
			_, names := policy.SplitVariables(text)
			for _, name := range names {
				read.accessKey = read.accessKey || name == "aws:AccountId"
				read.variables = append(read.variables, c.factsOfVariable(rule.side, name, kind)...)
			}
		})
	}
	read.variables, read.conditions = iam.NameSet(read.variables), iam.NameSet(read.conditions)
	return read
}

// holders returns a caller of each class that the policies can tell apart, the most ordinary first.
func (c *comparison) holders() []holder {
	read := c.readings("")
	for _, fact := range read.variables {
		if fact != "" && !policy.DescribesPrincipal(fact) {
			c.doubtf("the variable ${%s} takes its value from the request", fact)
		}
	}
	var all []holder
	for _, kind := range c.callerKinds(read) {
		holders := []holder{{kind: kind, facts: map[string][]string{}}}
		variables := read.variables
		if kind == CallerLDAP {
			variables = c.readings(kind).variables
		}
		for _, fact := range variables {
			if c.sets[before].leavesOpen(fact, kind) || c.sets[after].leavesOpen(fact, kind) {
				holders = c.withEachValue(holders, fact, kind)
			}
		}
		all = append(all, holders...)
	}
	slices.SortStableFunc(all, func(a, b holder) int { return len(a.singled) - len(b.singled) })
	for i := range all {
		all[i].number, all[i].count = i, len(all)
	}
	return all
}

// callerKinds returns the kinds of caller that make a difference. The empty kind is whatever each set says.
func (c *comparison) callerKinds(read readings) []CallerKind {
	kinds := []CallerKind{""}
	for _, kind := range [...]CallerKind{CallerFederated, CallerKey, CallerRootKey, CallerLDAP} {
		switch {
		case !slices.Contains(c.sets[before].callers, kind) && !slices.Contains(c.sets[after].callers, kind):
		case kind == CallerLDAP:
			if c.readings(kind).hasDNAndLogin() {
				kinds = append(kinds, kind)
			}
		case kind == CallerFederated && read.has(isClaim):
			kinds = slices.Insert(kinds, 0, kind)
		case read.has(isCallerType):
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// withEachValue splits holders by the values of one more fact.
func (c *comparison) withEachValue(holders []holder, fact string, kind CallerKind) []holder {
	// holderCost keeps the number of holders small enough to store.
	const holderCost = 1000
	marks, complete := c.tellingPatterns(fact, kind)
	if !complete {
		c.doubtf("the variable ${%s} is used in a way that cannot be followed for every value", fact)
	}
	automaton := glob.Compile(marks)
	ordinary := standInName
	if fact != nameKey {
		ordinary = "my-" + strings.ToLower(strings.NewReplacer(":", "-", "_", "-").Replace(fact))
	}
	var singled []factValue
	classes, _ := automaton.Texts(&c.budget)
	for _, class := range classes {
		if len(class.Sets) > 0 {
			singled = append(singled, factValue{[]string{class.Example}, describeClass(automaton, marks, class)})
		} else if len(automaton.Matching(ordinary)) > 0 {
			ordinary = class.Example
		}
	}
	if fact != nameKey && (fact != dnKey || kind != CallerLDAP) {
		singled = append(singled, exactValue(nil))
	}
	var split []holder
	for _, whole := range holders {
		// Two variables may also have one value.
		all := slices.Concat([]factValue{{values: []string{ordinary}}}, singled)
		for _, other := range slices.Sorted(maps.Keys(whole.facts)) {
			all = append(all, exactValue(whole.facts[other]))
		}
		for _, value := range all {
			if !c.budget.Spend(holderCost) || fact == nameKey && len(value.values) == 0 {
				continue
			}
			part := holder{kind: whole.kind, facts: maps.Clone(whole.facts), singled: whole.singled}
			part.facts[fact] = value.values
			if value.class != "" {
				part.singled = append(slices.Clone(whole.singled), "if "+fact+" "+value.class)
			}
			split = append(split, part)
		}
	}
	return split
}
