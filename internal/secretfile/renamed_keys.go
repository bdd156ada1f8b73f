package secretfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
)

func (t Target) checkKeys() error {
	usual := []string{
		accessKeyVariable, secretKeyVariable, sessionTokenVariable, expirationVariable, endpointVariable,
		regionVariable, defaultRegionVariable,
	}
	for _, name := range slices.Sorted(maps.Keys(t.Keys)) {
		renamed := t.Keys[name]
		isTaken := func(other string) bool { return other != name && t.key(other) == renamed }
		switch {
		case !slices.Contains(usual, name):
			return iam.Errorf(iam.InvalidInput, "%q is not a key that rcadm writes", name).
				WithHint("The keys are %s.", strings.Join(usual, ", "))
		case t.Format == Kubernetes && !consistsOf(renamed, letters+digits+"-_."),
			t.Format != Kubernetes && !isVariableName(renamed):
			return iam.Errorf(iam.InvalidInput, "%q cannot name a key in the format %s", renamed, t.Format)
		case slices.ContainsFunc(usual, isTaken):
			return iam.Errorf(iam.InvalidInput, "two keys would be named %s", renamed)
		}
	}
	return nil
}

// key returns the name that a variable has in the file.
func (t Target) key(variable string) string { return cmp.Or(t.Keys[variable], variable) }

// lookup returns the value that a file or a Secret has under a name, or "".
type lookup func(name string) string

// isBesideUsualKey reports whether the target's access key is renamed, and another credential has the usual name.
// Every variable that is not renamed then belongs to that other one.
func (t Target) isBesideUsualKey(value lookup) bool {
	usual := value(accessKeyVariable)
	return usual != "" && usual != value(t.key(accessKeyVariable)) && usual != t.Owner.AccessKey
}

func (t Target) owns(variable string, value lookup) bool {
	return t.key(variable) != variable || !t.isBesideUsualKey(value)
}

// heldAmong returns the target's credentials.
func (t Target) heldAmong(value lookup) Credentials {
	return credentialsFrom(func(variable string) string {
		if !t.owns(variable, value) {
			return ""
		}
		return value(t.key(variable))
	})
}

// changesAmong returns the changes that the credentials make, by their names in the file. It leaves another
// credential's variables alone, and fails if the new ones cannot do without such a variable.
func (t Target) changesAmong(value lookup, credentials Credentials) ([]Variable, error) {
	usualKey := value(accessKeyVariable)
	if (Credentials{AccessKey: usualKey}).HasKeyOf(credentials) && value(t.key(accessKeyVariable)) == "" {
		t.Owner.AccessKey = usualKey // The file had these credentials before their keys were renamed.
	}
	changes := t.changesToCopy(value, credentials)
	for _, change := range credentials.changes() {
		if t.owns(change.Name, value) {
			changes = slices.DeleteFunc(changes, func(earlier Variable) bool { return earlier.Name == t.key(change.Name) })
			changes = append(changes, Variable{t.key(change.Name), change.Value})
		} else if t.needs(change.Name, credentials) && value(change.Name) != change.Value {
			return nil, iam.Errorf(iam.InvalidInput, "in %s, %s belongs to the other credentials under %s",
				t.Path, change.Name, accessKeyVariable).WithHint("It is unchanged. Rename that key too.")
		}
	}
	return changes, nil
}

// changesToCopy renews the usual variables too, where they repeat the renamed ones.
func (t Target) changesToCopy(value lookup, credentials Credentials) []Variable {
	held := t.heldAmong(value)
	if !held.HasKeyOf(credentials) || !credentialsFrom(value).isCopyOf(held) {
		return nil
	}
	return slices.DeleteFunc(credentials.signInVariables(), func(change Variable) bool {
		copied := value(change.Name)
		return copied == "" || copied != value(t.key(change.Name))
	})
}

// needs reports whether the credentials, or the address that was asked for, would be wrong without a variable.
func (t Target) needs(variable string, credentials Credentials) bool {
	return map[string]string{
		secretKeyVariable: credentials.SecretKey, sessionTokenVariable: credentials.SessionToken,
		endpointVariable: t.Endpoint, regionVariable: t.Region,
	}[variable] != ""
}

// entryWithVariables is an entry whose file names its values.
type entryWithVariables interface {
	// hasValue reports whether any variable in the file has this value.
	hasValue(value string) bool
}

// HoldsRenamed reports whether the file has an access key, but not with its secret under the usual names, although
// the target renames none. A successor would then stand beside the variables that the application reads.
func (t Target) HoldsRenamed(accessKey string) bool {
	file, _ := readText(t.Path) // A file that cannot be read has no entry.
	place, err := t.parse(file.text)
	variables, hasVariables := place.(entryWithVariables)
	if err != nil || !hasVariables || len(t.Keys) > 0 {
		return false
	}
	held := place.held()
	return held.AccessKey == "" && variables.hasValue(accessKey) || held.AccessKey == accessKey && held.SecretKey == ""
}
