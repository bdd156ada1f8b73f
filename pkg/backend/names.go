package backend

import "strings"

// NameTraits is which names a server accepts.
type NameTraits struct {
	User, Group, Policy, AccessKey NameRule
	// MaxAccessKeyLength is the limit, in bytes, for a service account's access key.
	MaxAccessKeyLength int
	// FreeKeyNames means that any text may follow the first letter of a key's name.
	// Otherwise only letters, digits, - and _ may.
	FreeKeyNames bool
}

// NameRule is what one kind of name may hold, beyond the rules that every server shares.
type NameRule struct {
	// Forbidden lists the characters that the name must not hold.
	Forbidden string
	// MisreadSuffix, unless empty, is an ending that the server cuts off when it exports the policies of such a name.
	// The export then lacks them, or fails.
	MisreadSuffix string
	// Spaces means that the name may hold spaces, though not at either end.
	Spaces bool
}

// Misreads reports whether a name ends in MisreadSuffix.
func (r NameRule) Misreads(name string) bool {
	return r.MisreadSuffix != "" && strings.HasSuffix(name, r.MisreadSuffix)
}

// WidestNames returns the rules under which a name passes if any server accepts it.
func WidestNames() NameTraits {
	return NameTraits{
		User:               NameRule{Forbidden: ",=", Spaces: true},
		Group:              NameRule{Forbidden: ",=", Spaces: true},
		Policy:             NameRule{Forbidden: ",", Spaces: true},
		AccessKey:          NameRule{Forbidden: ",", Spaces: true},
		MaxAccessKeyLength: 128,
		FreeKeyNames:       true,
	}
}

func minioNames() NameTraits {
	names := WidestNames()
	names.MaxAccessKeyLength = 20
	return names
}

func rustfsNames() NameTraits {
	names := WidestNames()
	names.User.Spaces, names.Group.Spaces, names.Policy.Spaces, names.AccessKey.Spaces = false, false, false, false
	names.FreeKeyNames = false
	names.User.MisreadSuffix, names.Group.MisreadSuffix = ".json", ".json"
	// RustFS stores such a name, but then cannot parse a signature that is made with it.
	names.User.Forbidden += "/"
	names.AccessKey.Forbidden += "/"
	return names
}

// bundledNames is the widest rules without the slash in a user's name or an access key.
// With one, ${aws:username} in a policy would put the user "alice/tmp" inside the folder of the user "alice".
func bundledNames() NameTraits {
	names := WidestNames()
	names.User.Forbidden += "/"
	names.AccessKey.Forbidden += "/"
	return names
}
