package translate

import (
	"encoding/base64"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

const (
	versionKey    = "s3:versionid"
	secureKey     = "aws:SecureTransport"
	callerTypeKey = "aws:principaltype"
	anyOf, allOf  = "ForAnyValue:", "ForAllValues:"
)

// isEmpty returns the test that a key is absent or empty, which every server reads alike.
func isEmpty(key string) policy.Condition {
	return policy.Condition{Operator: "StringNotLike", Key: key, Values: []string{"?*"}}
}

func isNotEmpty(key string) policy.Condition {
	return policy.Condition{Operator: "StringLike", Key: key, Values: []string{"?*"}}
}

func isAbsent(key, answer string) policy.Condition {
	return policy.Condition{Operator: "Null", Key: key, Values: []string{answer}}
}

func isNegated(c policy.Condition) bool { return strings.Contains(c.Operator, "Not") }

func sameCondition(a, b policy.Condition) bool {
	return a.Operator == b.Operator && a.Key == b.Key && slices.Equal(a.Values, b.Values)
}

// withCondition adds a condition to a statement, in which an operator can test a key only once.
func withCondition(s policy.Statement, added policy.Condition) policy.Statement {
	s.Conditions = slices.Clone(s.Conditions)
	at := slices.IndexFunc(s.Conditions, func(c policy.Condition) bool {
		return c.Operator == added.Operator && c.Key == added.Key
	})
	switch {
	case at < 0:
		s.Conditions = append(s.Conditions, added)
	case sameCondition(s.Conditions[at], added):
	case strings.HasPrefix(added.Operator, "StringNot"):
		s.Conditions[at].Values = with(s.Conditions[at].Values, added.Values...)
	case strings.HasPrefix(added.Operator, "String"):
		added.Operator = anyOf + added.Operator
		return withCondition(s, added)
	default:
		// The two cannot be written as one, so the target's check of the policy will refuse it.
		s.Conditions = append(s.Conditions, added)
	}
	return s
}

// alternatives are lists of conditions, of which one must hold whole. Each needs a statement of its own.
type alternatives [][]policy.Condition

func constant(holds bool) alternatives {
	if holds {
		return alternatives{nil}
	}
	return nil
}

// rewriteConditions makes a statement's conditions hold on the target where they hold on the source.
func (r *rewriter) rewriteConditions(s policy.Statement) []policy.Statement {
	statements := []policy.Statement{s}
	statements[0].Conditions = nil
	for _, condition := range s.Conditions {
		statements = flatMap(statements, func(start policy.Statement) []policy.Statement {
			var parts []policy.Statement
			for _, conditions := range r.respell(condition, s.Effect) {
				parts = append(parts, r.imposeAll(start, conditions)...)
			}
			return parts
		})
	}
	return statements
}

// respell returns what says on the target what a condition says on the source.
func (r *rewriter) respell(c policy.Condition, effect policy.Effect) alternatives {
	if !c.Understood() {
		return alternatives{{c}}
	}
	if r.from.Evaluation.NeverSet.Has(baseKey(c.Key)) && !r.to.Evaluation.NeverSet.Has(baseKey(c.Key)) {
		r.recordf(RuleDrop, "does without its test of %s, which never has a value on %s", c.Key, r.from.Title())
		return constant(holdsWhenAbsent(r.from, c))
	}
	whenAbsent := holdsWhenAbsent(r.from, c)
	spelled := r.withTargetsOperator(c, effect)
	key, exists := r.keyOnTarget(c.Key)
	if !exists {
		return constant(r.withoutTest(c, effect))
	}
	spelled.Key = key
	if key != c.Key || spelled.Operator != c.Operator {
		r.recordf(RuleRename, "has %s on %s for %s on %s", spelled.Operator, key, c.Operator, c.Key)
	}

	alwaysSet := r.from.Evaluation.EmptyWhenAbsent.Has(key) || r.to.Evaluation.EmptyWhenAbsent.Has(key)
	if whenAbsent == holdsWhenAbsent(r.to, spelled) {
		return alternatives{{spelled}}
	}
	r.recordf(RuleSplit, "says what holds when a request has no %s", key)
	absent, present := isAbsent(key, "true"), isAbsent(key, "false")
	if alwaysSet {
		absent, present = isEmpty(key), isNotEmpty(key)
	}
	switch {
	case spelled.Operator == "Null" && r.from.Evaluation.EmptyWhenAbsent.Has(key):
		return constant(whenAbsent)
	case spelled.Operator == "Null" && whenAbsent:
		return alternatives{{absent}}
	case spelled.Operator == "Null":
		return alternatives{{present}}
	case whenAbsent:
		return alternatives{{spelled}, {absent}}
	default:
		return alternatives{{spelled, present}}
	}
}

func baseKey(key string) string {
	base, _, _ := strings.Cut(key, "/")
	return base
}

// holdsWhenAbsent reports whether a condition holds on a server for a request that lacks its key.
// Some keys, such as the user's name, have a value all the same.
func holdsWhenAbsent(server *backend.Server, c policy.Condition) bool {
	request := &policy.Request{Server: server, Action: getObject, Principal: policy.Principal{Name: "someone"}}
	request.Context = map[string][]string{"aws:SourceIp": {"192.0.2.1"}, secureKey: {"false"}}
	return (&policy.Statement{}).Holds(&c, request)
}

// withTargetsOperator returns a condition that means on the target, for a request that has the key,
// what one means on the source.
func (r *rewriter) withTargetsOperator(c policy.Condition, effect policy.Effect) policy.Condition {
	if r.to.Validation.RefusesArnOperators {
		c.Operator = strings.Replace(c.Operator, "Arn", "String", 1)
	}
	if r.to.Validation.RefusesIfExists || r.to.Evaluation.TestsKeysTogether && !r.from.Evaluation.TestsKeysTogether {
		c.Operator = strings.TrimSuffix(c.Operator, "IfExists")
	}
	if r.from.Evaluation.GreaterIfExistsAdmitsEqual && r.to.Evaluation.GreaterIfExistsAdmitsEqual {
		c.Operator = strings.Replace(c.Operator, "GreaterThanIfExists", "GreaterThanEqualsIfExists", 1)
	}
	if strings.Contains(c.Operator, "IpAddress") && r.from.Evaluation.BareIPv6IsNetwork {
		c.Values = r.withPrefixLengths(c.Values, (effect == policy.Allow) != isNegated(c))
	}
	encodedAlike := r.from.Evaluation.BinaryValuesAreEncoded == r.to.Evaluation.BinaryValuesAreEncoded
	if strings.Contains(c.Operator, "Binary") && !encodedAlike {
		return r.asStringTest(c)
	}
	base := strings.TrimPrefix(strings.TrimPrefix(c.Operator, anyOf), allOf)
	if base == c.Operator || !isNegated(c) {
		return c
	}
	forAll := strings.HasPrefix(c.Operator, allOf) != r.from.Evaluation.SwapsNegatedSets
	switch {
	case r.to.Evaluation.SwapsNegatedSets:
		// The plain operator tests every value, which for a key with one value is also a test of any.
		c.Operator = base
	case forAll:
		c.Operator = allOf + base
	default:
		c.Operator = anyOf + base
	}
	return c
}

// asStringTest turns BinaryEquals, on which the servers disagree, into a test for the text that the source expects.
func (r *rewriter) asStringTest(c policy.Condition) policy.Condition {
	c.Operator = strings.Replace(c.Operator, "Binary", "String", 1)
	if r.from.Evaluation.BinaryValuesAreEncoded {
		c.Operator = strings.TrimPrefix(strings.TrimPrefix(c.Operator, anyOf), allOf)
		return c
	}
	c.Values = slices.Clone(c.Values)
	for i, value := range c.Values {
		decoded, _ := base64.StdEncoding.DecodeString(value) // The condition is understood, so it is base64.
		c.Values[i] = string(decoded)
	}
	return c
}

// withPrefixLengths spells out each bare IPv6 address, which the source reads as a whole network by mistake.
// Where a match gives access, it stands for itself.
func (r *rewriter) withPrefixLengths(values []string, grants bool) []string {
	length := "/32"
	if grants {
		length = "/128"
	}
	values = slices.Clone(values)
	for i, value := range values {
		if address, err := netip.ParseAddr(value); err == nil && address.Is6() {
			values[i] += length
			r.recordf(RuleRename, "has %s for %s", values[i], value)
		}
	}
	return values
}

// opposite returns the condition that holds just where a given one does not, or false if there is none.
func opposite(c policy.Condition) (policy.Condition, bool) {
	switch {
	case c.Operator == "Null" || c.Operator == "Bool" && c.Key == secureKey:
		c.Values = []string{strconv.FormatBool(c.Values[0] != "true")}
	case !strings.HasPrefix(c.Operator, "String") && !strings.HasSuffix(c.Operator, "IpAddress"):
		return c, false
	case strings.HasSuffix(c.Operator, "IfExists"):
		return c, false
	case isNegated(c):
		c.Operator = strings.Replace(c.Operator, "Not", "", 1)
	case c.Operator == "IpAddress":
		c.Operator = "NotIpAddress"
	default:
		c.Operator = strings.Replace(c.Operator, "String", "StringNot", 1)
	}
	return c, true
}

// areOpposites reports whether one condition asks for a key to be absent, and the other for it to be there.
func areOpposites(a, b policy.Condition) bool {
	negation, _ := opposite(b)
	return b.Operator == "Null" && sameCondition(a, negation)
}
