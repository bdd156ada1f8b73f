package policy

import (
	"encoding/base64"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/glob"
	"github.com/rcadm/rcadm/pkg/backend"
)

// This file shows what a statement can tell apart, so that package access can reason about all requests at once.
// It passes no verdicts of its own.

// Pattern is one of a statement's resources.
type Pattern struct {
	// Text is as written, without the start of the ARN.
	Text string
	// Glob is what the server matches with "bucket/object", once it has replaced the variables.
	Glob glob.Pattern
}

// Patterns returns the resources, of Resource and NotResource, that the server compares with a request for an action.
// Confined says that the statement applies nowhere outside them. A variable whose value is unknown matches anything.
func (s *Statement) Patterns(request *Request) (patterns []Pattern, confined bool) {
	if s.ignoresResource(request.server(), request.Action) {
		return nil, false
	}
	confined = len(s.Resources) > 0
	e := s.evaluationOf(request)
	for _, resource := range slices.Concat(s.Resources, s.NotResources) {
		text, known := resourcePattern(request.server(), resource)
		confined = confined && known
		if !known {
			continue
		}
		switch expanded := e.expand(text, true); expanded.usable {
		case yes:
			patterns = append(patterns, Pattern{text, expanded.glob()})
		case maybe:
			patterns = append(patterns, Pattern{text, glob.Parse(request.Widest(text))})
		}
	}
	return patterns, confined
}

// resourcePattern returns the pattern of "bucket/object" in a resource, or false for one that is not about S3.
func resourcePattern(server *backend.Server, resource string) (string, bool) {
	pattern, isS3 := strings.CutPrefix(resource, s3Prefix)
	if isS3 || resource == "*" {
		return pattern, true
	}
	// Such a server treats a star as it does the start of an ARN, and the rest as the pattern.
	pattern, starred := strings.CutPrefix(resource, "*")
	return pattern, starred && server.Validation.AcceptsStarResource
}

func (x expansion) glob() glob.Pattern {
	if x.wildcards == hiddenWildcards() {
		return glob.Pattern(x.text)
	}
	return glob.Parse(x.text)
}

// NamesKMSKeys reports whether the statement is limited to some KMS keys, which Match does not follow.
func (s *Statement) NamesKMSKeys() bool {
	return slices.ContainsFunc(slices.Concat(s.Resources, s.NotResources), func(resource string) bool {
		return isKMSResource(resource) && !strings.HasSuffix(resource, ":::*")
	})
}

// Understood reports whether the condition can be evaluated. A newer server may store one that cannot.
func (c *Condition) Understood() bool { return c.understood(parseOperator(c.Operator)) }

// Holds reports whether one of the statement's conditions is understood, and certainly true of a request.
func (s *Statement) Holds(c *Condition, request *Request) bool {
	e, op := s.evaluationOf(request), parseOperator(c.Operator)
	return c.understood(op) && e.condition(c, op) == yes
}

// HoldsForMore reports whether the condition, if it holds for some values of its key, holds for those and more.
func (c *Condition) HoldsForMore() bool {
	op := parseOperator(c.Operator)
	return !op.negated && op.quantifier != forAllValues
}

// Operands is what a condition compares its key with.
type Operands struct {
	Texts    glob.Set
	Numbers  []int64
	Times    []time.Time
	Networks []netip.Prefix
}

// Operands returns the values of one of the statement's conditions, which is understood, with variables replaced.
func (s *Statement) Operands(c *Condition, request *Request) Operands {
	e, op := s.evaluationOf(request), parseOperator(c.Operator)
	operands := Operands{Texts: glob.Set{IgnoreCase: op.ignoreCase}}
	texts := &operands.Texts.Patterns
	for _, value := range c.Values {
		switch op.kind {
		case kindNumeric:
			number, _ := strconv.ParseInt(value, 10, 64)
			operands.Numbers = append(operands.Numbers, number)
		case kindDate:
			date, _ := time.Parse(time.RFC3339, value)
			operands.Times = append(operands.Times, date)
		case kindAddress:
			network, _ := parseNetwork(value)
			operands.Networks = append(operands.Networks, network)
		case kindBinary:
			decoded, _ := base64.StdEncoding.DecodeString(value)
			if !request.server().Evaluation.BinaryValuesAreEncoded {
				value = string(decoded)
			}
			*texts = append(*texts, glob.Pattern(value))
		case kindBool:
			*texts = append(*texts, glob.Pattern(value))
		case kindString:
			expanded := e.expand(value, op.like)
			if expanded.usable == yes && op.like {
				*texts = append(*texts, expanded.glob())
			} else if expanded.usable == yes {
				*texts = append(*texts, glob.Pattern(expanded.text))
			}
		}
	}
	return operands
}

// PrimaryKey returns the one name of all the condition keys that a server answers from the same fact: aws:username
// for aws:userid, say. It is empty for a key that never has a value there.
func PrimaryKey(server *backend.Server, key string) string {
	if key == "aws:EpochTime" {
		return "aws:CurrentTime"
	}
	if !DescribesPrincipal(key) {
		return canonicalKey(key)
	}
	namespace, name, _ := strings.Cut(key, ":")
	shared := server.Evaluation.KeysShareNamespace
	switch {
	case !shared && namespace == "ldap", server.Evaluation.DroppedClaims.Has(key):
		return ""
	case !shared && (namespace == "jwt" || name == "groups"):
		return key
	case name == "username" || name == "userid":
		return "aws:username"
	case name == "principaltype":
		return "aws:principaltype"
	default:
		return "jwt:" + name
	}
}

// MayCarry reports whether a request for an action can have a value for a condition key.
func MayCarry(action, key string) bool {
	if strings.HasSuffix(key, ":DurationSeconds") {
		return actionsWithKey(key).Has(action)
	}
	request := Request{Action: action, Partial: true}
	return request.mayCarry(key)
}

// SplitVariables returns the names of the variables in a text, and the pieces around them, of which there is one more.
func SplitVariables(text string) (pieces, names []string) {
	for {
		literal, name, rest, found := cutVariable(text)
		pieces = append(pieces, literal)
		if !found {
			return pieces, names
		}
		names, text = append(names, name), rest
	}
}

// ReadsGroups reports whether the document turns on the caller's groups, in a condition key or a variable. Nil does
// not. MinIO gives a directory's groups under aws:groups, ldap:groups and jwt:groups alike.
func (d *Document) ReadsGroups() bool {
	names := func(text string) bool { return strings.Contains(strings.ToLower(text), ":groups") }
	return d != nil && slices.ContainsFunc(d.Statements, func(statement Statement) bool {
		return slices.ContainsFunc(statement.Resources, names) || slices.ContainsFunc(statement.NotResources, names) ||
			slices.ContainsFunc(statement.Conditions, func(condition Condition) bool {
				return names(condition.Key) || slices.ContainsFunc(condition.Values, names)
			})
	})
}
