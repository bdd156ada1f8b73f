package translate

import (
	"fmt"
	"slices"

	"github.com/rcadm/rcadm/pkg/policy"
)

// Rule names a kind of rewrite. Scripts may rely on its values.
type Rule string

// The rules.
const (
	// RuleBucket makes a resource cover a bucket itself just where it did on the source.
	RuleBucket Rule = "bucket"
	// RuleVersions adds, removes, restricts or denies the actions on versions.
	RuleVersions Rule = "versions"
	// RuleForceDelete allows a forced delete by name, or denies it.
	RuleForceDelete Rule = "force-delete"
	// RuleUpload denies an upload that sets tags or a legal hold, where only the source checks those.
	RuleUpload Rule = "upload"
	// RuleOwnKeys denies a narrowed key the making of keys, where only the source holds it to its policy.
	RuleOwnKeys Rule = "own-keys"
	// RuleWildcard spells out an action pattern or NotAction.
	RuleWildcard Rule = "wildcard"
	// RuleRename uses the target's name for an action, resource, variable, condition key or operator.
	RuleRename Rule = "rename"
	// RuleSplit makes several statements of one that the target would refuse.
	RuleSplit Rule = "split"
	// RuleDrop removes what the target lacks, or what has no effect on the source.
	RuleDrop Rule = "drop"
	// RuleCallers keeps a bucket policy's statement to the callers that it bears on at the source.
	RuleCallers Rule = "callers"
	// RulePin keeps a caller from spoofing a condition key, or drops such a test where no caller can.
	RulePin Rule = "pin"
	// RuleUndo returns to the shorter text that the source's is the translation of.
	RuleUndo Rule = "undo"
)

// Rewrite is one change to a policy.
type Rewrite struct {
	Rule Rule `json:"rule"`
	// Statement counts the source's statements from 1. It is 0 for a change to the whole policy.
	Statement int `json:"statement,omitzero"`
	// Detail says what was done, as a phrase.
	Detail string `json:"detail"`
}

func (r Rewrite) String() string {
	if r.Statement == 0 {
		return fmt.Sprintf("%s: %s", r.Rule, r.Detail)
	}
	return fmt.Sprintf("%s: statement %d %s", r.Rule, r.Statement, r.Detail)
}

// draft is one way to write a policy for the target.
type draft struct {
	document *policy.Document
	rewrites []Rewrite
}

// use is the part that a policy plays, which decides what the servers check.
type use uint8

const (
	forIdentity use = iota
	forKey
	// forUnsigned is a bucket policy's statement that is about unsigned requests alone, and forEverybody any other.
	forUnsigned
	forEverybody
)

func (u use) inBucketPolicy() bool { return u >= forUnsigned }

// leniency holds the assumptions that a draft makes about its holder.
type leniency uint8

const (
	// otherAllowServes assumes that a call which either of two actions allows has an Allow of the one not denied.
	otherAllowServes leniency = 1 << iota
	// otherAllowCompletes assumes that a call which needs two actions has an Allow of the second.
	otherAllowCompletes
	// noClaims assumes that the holder is a local user, for whom a claim's variable has no value on any server.
	noClaims
	// userServedOtherwise assumes that of two actions which serve a call, a key's user has the one that the key lacks.
	userServedOtherwise

	allLeniencies = otherAllowServes | otherAllowCompletes | noClaims | userServedOtherwise
)

// rewriter makes one draft.
type rewriter struct {
	*route
	use     use
	lenient leniency
	// mattered holds the assumptions that would change the draft.
	mattered leniency

	// statement is the number of the one in hand.
	statement int
	rewrites  []Rewrite
}

func (r *rewriter) assumes(assumption leniency) bool {
	r.mattered |= assumption
	return r.lenient&assumption != 0
}

func (r *rewriter) recordf(rule Rule, format string, arguments ...any) {
	rewrite := Rewrite{Rule: rule, Statement: r.statement, Detail: fmt.Sprintf(format, arguments...)}
	if !slices.Contains(r.rewrites, rewrite) {
		r.rewrites = append(r.rewrites, rewrite)
	}
}

// rewriteStatement returns the statements that say on the target what one says on the source.
func (r *rewriter) rewriteStatement(statement policy.Statement) []policy.Statement {
	statements := flatMap(r.withoutPins(r.withoutStarAction(statement)), r.rewriteActions)
	statements = flatMap(statements, r.rewriteVariables)
	statements = flatMap(statements, r.rewriteResources)
	return flatMap(statements, r.rewriteConditions)
}

// rewriteDocument translates a policy. The companions are the other statements that its holder is known to have.
func (r *rewriter) rewriteDocument(source *policy.Document, companions []policy.Statement) draft {
	var statements []policy.Statement
	for i, statement := range source.Statements {
		r.statement = i + 1
		statements = append(statements, r.rewriteStatement(statement)...)
	}
	r.statement = 0
	statements = append(statements, r.guards(source.Statements, companions)...)
	if len(statements) == 0 {
		statements = r.nothing()
	}
	return r.finish(source, statements)
}

// nothing returns statements that allow and deny no request, since no server stores a policy without any.
func (r *rewriter) nothing() []policy.Statement {
	r.recordf(RuleDrop, "nothing is left, so it holds a statement that has no effect")
	return []policy.Statement{{
		Sid: "NoEffect", Effect: policy.Deny, Actions: []string{"s3:PutObject"}, Resources: []string{everyBucket},
		Conditions: []policy.Condition{{Operator: "Null", Key: "aws:CurrentTime", Values: []string{"true"}}},
	}}
}

func (r *rewriter) finish(source *policy.Document, statements []policy.Statement) draft {
	statements = r.withPins(statements)
	if len(r.rewrites) == 0 {
		return draft{document: source}
	}
	if len(statements) == 0 {
		return draft{rewrites: r.rewrites}
	}
	return draft{&policy.Document{Version: policy.Version, ID: source.ID, Statements: statements}, r.rewrites}
}

func flatMap(statements []policy.Statement, rewrite func(policy.Statement) []policy.Statement) []policy.Statement {
	var rewritten []policy.Statement
	for _, statement := range statements {
		rewritten = append(rewritten, rewrite(statement)...)
	}
	return rewritten
}

// filter returns a new list of the items that pass the test.
func filter[Item any](items []Item, keep func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !keep(item) })
}

// with returns a new list that ends with those of the additions that it lacked.
func with(list []string, additions ...string) []string {
	list = slices.Clone(list)
	for _, addition := range additions {
		if !slices.Contains(list, addition) {
			list = append(list, addition)
		}
	}
	return list
}
