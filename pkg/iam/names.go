package iam

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rcadm/rcadm/pkg/backend"
)

// NameRules checks names against what one server accepts.
type NameRules struct{ traits backend.NameTraits }

// NamesOn returns a server's rules for names.
func NamesOn(server *backend.Server) NameRules { return NameRules{server.Names} }

func namesOnAnyServer() NameRules { return NameRules{backend.WidestNames()} }

// CheckUserName refuses a name that no server accepts for a user. With a server at hand, use NamesOn.
func CheckUserName(name string) error { return namesOnAnyServer().CheckUser(name) }

// CheckGroupName refuses a name that no server accepts for a group.
func CheckGroupName(name string) error { return namesOnAnyServer().CheckGroup(name) }

// CheckPolicyName refuses a name that no server accepts for a policy.
func CheckPolicyName(name string) error { return namesOnAnyServer().CheckPolicy(name) }

// CheckKeyLabels refuses a name or description that no server accepts for a service account.
func CheckKeyLabels(name, description string) error {
	return namesOnAnyServer().CheckKeyLabels(name, description)
}

// CheckUser says whether a new user may have this name.
func (r NameRules) CheckUser(name string) error {
	if err := checkName("user name", name, r.traits.User); err != nil {
		return err
	}
	if len(name) < MinAccessKeyLength {
		return Errorf(InvalidAccessKeyLength, "the user name %q is shorter than %d characters",
			name, MinAccessKeyLength)
	}
	return nil
}

// CheckGroup says whether a new group may have this name.
func (r NameRules) CheckGroup(name string) error {
	return checkName("group name", name, r.traits.Group)
}

// CheckPolicy says whether a new policy may have this name.
func (r NameRules) CheckPolicy(name string) error {
	return checkName("policy name", name, r.traits.Policy)
}

// CheckKeyLabels says whether a service account may have this name and description. Both may be empty.
func (r NameRules) CheckKeyLabels(name, description string) error {
	if len(name) > MaxKeyNameLength {
		return Errorf(InvalidInput, "the key name %q is longer than %d characters", name, MaxKeyNameLength)
	}
	for i, c := range name {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		plain := letter || '0' <= c && c <= '9' || c == '-' || c == '_'
		switch {
		case i == 0 && !letter:
			return Errorf(InvalidInput, "the key name %q must start with a letter", name)
		case c == utf8.RuneError || !unicode.IsGraphic(c):
			return Errorf(InvalidInput, "the key name %q contains an invisible character", name)
		case !plain && !r.traits.FreeKeyNames:
			return Errorf(InvalidInput, "the key name %q may hold only letters, digits, - and _ on this server", name)
		}
	}
	if len(description) > MaxDescriptionLength {
		return Errorf(InvalidInput, "the description is %d bytes long; the limit is %d",
			len(description), MaxDescriptionLength)
	}
	if !utf8.ValidString(description) {
		return Errorf(InvalidInput, "the description is not UTF-8")
	}
	return nil
}

// CheckAccessKey says whether a new service account of parent may have this access key.
func CheckAccessKey(server *backend.Server, accessKey, parent string) error {
	if err := checkName("access key", accessKey, server.Names.AccessKey); err != nil {
		return err
	}
	most := server.Names.MaxAccessKeyLength
	if len(accessKey) < MinAccessKeyLength || len(accessKey) > most {
		return Errorf(InvalidAccessKeyLength, "the access key %q is %d bytes long; this server takes %d to %d",
			accessKey, len(accessKey), MinAccessKeyLength, most)
	}
	if accessKey == parent {
		return Errorf(NameTaken,
			"a key cannot be named like its owner %q: a user's name is already an access key", parent).
			WithHint("Choose another access key, or leave it out to have one generated.")
	}
	return nil
}

// checkName applies a server's rule, and what every kind of name shares.
func checkName(what, name string, rule backend.NameRule) error {
	var fault string
	switch {
	case name == "":
		return CheckGiven(what, name)
	case len(name) > MaxNameLength:
		return Errorf(InvalidInput, "the %s is %d bytes long; the limit is %d", what, len(name), MaxNameLength)
	case !utf8.ValidString(name):
		fault = "is not UTF-8"
	case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }):
		fault = "contains an invisible character"
	case strings.TrimSpace(name) != name:
		fault = "begins or ends with a space"
	case !rule.Spaces && strings.ContainsFunc(name, unicode.IsSpace):
		fault = "contains a space, which this server does not accept"
	case strings.ContainsAny(name, rule.Forbidden):
		fault = "contains one of " + strings.Join(strings.Split(rule.Forbidden, ""), " ")
	case rule.Misreads(name):
		fault = "ends in " + rule.MisreadSuffix + ", which would break this server's export"
	case changesAsPath(name):
		fault = `has an empty, "." or ".." path segment, so a server would store it under another name`
	default:
		return nil
	}
	return Errorf(InvalidInput, "the %s %q %s", what, name, fault)
}

// changesAsPath reports whether cleaning the name as a file path, as the real servers do, could change it.
func changesAsPath(name string) bool {
	segments := strings.Split(strings.ReplaceAll(name, `\`, "/"), "/")
	return slices.ContainsFunc(segments, func(segment string) bool {
		segment = strings.TrimSpace(segment)
		return segment == "" || segment == "." || segment == ".."
	})
}
