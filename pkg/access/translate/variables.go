package translate

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

const userNameKey = "aws:username"

// rewriteVariables gives each ${variable} the name under which the target has the same value.
func (r *rewriter) rewriteVariables(s policy.Statement) []policy.Statement {
	allows := s.Effect == policy.Allow
	hadResources, hadNotResources := len(s.Resources) > 0, len(s.NotResources) > 0
	s.Resources = r.rewriteTexts(s.Resources, allows, true)
	s.NotResources = r.rewriteTexts(s.NotResources, !allows, true)
	if hadNotResources && len(s.NotResources) == 0 {
		s.Resources = []string{everyBucket}
	}
	// A Deny of actions on the server holds even if its resources match nothing.
	if hadResources && len(s.Resources) == 0 && (allows || !isAboutServer(s)) {
		return nil
	}
	var conditions []policy.Condition
	for _, condition := range s.Conditions {
		negated, arePatterns := isNegated(condition), strings.Contains(condition.Operator, "Like")
		condition.Values = r.rewriteTexts(condition.Values, allows != negated, arePatterns)
		switch {
		case len(condition.Values) > 0:
			conditions = append(conditions, condition)
		case !negated:
			return nil
		}
	}
	s.Conditions = conditions
	return []policy.Statement{r.requireValues(s)}
}

// requireValues keeps an Allow from matching the bare text of a variable that has no value,
// as the target would and the source does not.
func (r *rewriter) requireValues(s policy.Statement) policy.Statement {
	if s.Effect != policy.Allow || !r.from.Evaluation.LiteralVariables || r.to.Evaluation.LiteralVariables {
		return s
	}
	texts := slices.Clone(s.Resources)
	for _, condition := range s.Conditions {
		texts = append(texts, condition.Values...)
	}
	for _, text := range texts {
		_, names := policy.SplitVariables(text)
		for _, name := range filter(names, isClaim) {
			r.recordf(RuleSplit, "holds only for a caller that has the claim %s", name)
			s = withCondition(s, isNotEmpty(name))
		}
	}
	return s
}

func isClaim(name string) bool { return strings.HasPrefix(name, "jwt:") }

// rewriteTexts rewrites resources or a condition's values. With grants set, a match gives access and does not take it.
func (r *rewriter) rewriteTexts(texts []string, grants, arePatterns bool) []string {
	var rewritten []string
	for _, text := range texts {
		pieces, names := policy.SplitVariables(text)
		result, matches := pieces[0], true
		for i, name := range names {
			replacement, kept := r.rewriteVariable(name, grants, arePatterns)
			switch {
			case !kept:
				r.recordf(RuleDrop, "loses %s, since %s reads ${%s} otherwise", pathOf(text), r.to.Title(), name)
			case replacement != "${"+name+"}":
				r.recordf(RuleRename, "has %s for ${%s}", replacement, name)
			}
			result, matches = result+replacement+pieces[i+1], matches && kept
		}
		if matches {
			rewritten = with(rewritten, result)
		}
		bareOnSource := !r.from.Evaluation.LiteralVariables && r.to.Evaluation.LiteralVariables
		if matches && !grants && arePatterns && bareOnSource && strings.Contains(result, "${jwt:") {
			r.recordf(RuleRename, "also covers the bare text of %s, as for a caller without the claim", pathOf(text))
			rewritten = with(rewritten, strings.ReplaceAll(result, "${jwt:", "?{jwt:"))
		}
	}
	return rewritten
}

// rewriteVariable returns what to write for a variable, or false if its text is to match nothing.
func (r *rewriter) rewriteVariable(name string, grants, inPattern bool) (replacement string, kept bool) {
	onSource, onTarget := r.valueOf(r.from, name), r.valueOf(r.to, name)
	if isClaim(name) && onSource != onTarget && r.assumes(noClaims) {
		onSource, onTarget = "", ""
	}
	matchesNothing := func(server *backend.Server, value string) bool {
		return value == "" && server.Evaluation.LiteralVariables
	}
	switch {
	case onSource == userNameKey && (onTarget != userNameKey || r.to.Evaluation.VariablesFromAccount):
		return "${" + userNameKey + "}", true
	case matchesNothing(r.from, onSource) && (!matchesNothing(r.to, onTarget) || !grants):
		return "", false
	case onSource == onTarget && (onSource != "" || grants):
		return "${" + name + "}", true
	case grants:
		return "", false
	case inPattern:
		return anyValue(onSource, name), true
	default:
		return "${" + name + "}", true
	}
}

// anyValue returns a pattern for all that a variable may stand for, given what valueOf says of it.
func anyValue(value, name string) string {
	if value == "" {
		return "?{" + name + "}"
	}
	return "*"
}

// valueOf names what a server puts in place of a variable for a user. It is empty if the text stays.
func (r *rewriter) valueOf(server *backend.Server, name string) string {
	switch {
	case r.use.inBucketPolicy() && (server.BucketPolicies.IgnoresVariables || r.use == forUnsigned):
		return ""
	case !server.Catalog.Variables.Has(name):
		return ""
	case !server.Evaluation.VariablesFromAccount:
		return policy.PrimaryKey(server, name)
	case name == "aws:AccountId" && r.use == forIdentity, name == "aws:userid" && r.use == forKey:
		return userNameKey
	case name == "aws:userid":
		return ""
	default:
		return name
	}
}
