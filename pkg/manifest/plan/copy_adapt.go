package plan

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/rcadm/rcadm/pkg/iam"
)

// adaptKeys gives the keys of the source's root to the target's, and renames a key whose name the target refuses.
// It leaves out the keys of any other parent that is not a user, unless the target has them already.
func (c *copier) adaptKeys(sourceRoot string) {
	targetRoot := rootName(c.current.caller)
	newRootKeys := 0
	for _, accessKey := range sortedNames(c.source.ServiceAccounts) {
		key := c.source.ServiceAccounts[accessKey]
		onTarget, exists := c.current.ServiceAccounts[accessKey]
		_, parentIsUser := c.source.Users[key.ParentUser]
		parentIsUser = parentIsUser || c.leftOut.has(KindUser, key.ParentUser)
		switch {
		case parentIsUser:
		case targetRoot != "" && key.ParentUser == cmp.Or(sourceRoot, targetRoot):
			key.ParentUser = targetRoot
			if !exists {
				newRootKeys++
			}
		case exists && len(keyFields(onTarget, key, c.current.server)) == 0:
		default:
			c.leaveOutKeyWithoutUser(key, sourceRoot)
			continue
		}
		if key.Name != onTarget.Name {
			key.Name = c.acceptedKeyName(key)
		}
		c.source.ServiceAccounts[accessKey] = key
	}
	if newRootKeys > 0 {
		c.notes.addf("root's keys go to the target's root, %s, and have its rights there: %d", targetRoot, newRootKeys)
	}
}

func (c *copier) leaveOutKeyWithoutUser(key iam.ServiceAccount, sourceRoot string) {
	c.leaveOut(entryID{KindKey, key.AccessKey}, fmt.Sprintf(
		"its parent %s is not a user; a federated user's keys cannot be copied, and root's only by root",
		key.ParentUser))
	if sourceRoot == "" {
		c.remedy = iam.RemedyNameSourceRoot
	}
}

func (c *copier) acceptedKeyName(key iam.ServiceAccount) string {
	name := keyNameUnder(c.nameRules(), key.Name)
	if name != key.Name {
		c.notes.addf("the key %s is named %s on the target, which does not take %q", key.AccessKey, name, key.Name)
	}
	return name
}

// keyNameUnder returns a key's name, with dashes for the characters that a server refuses in one.
func keyNameUnder(rules iam.NameRules, name string) string {
	if rules.CheckKeyLabels(name, "") == nil {
		return name
	}
	return regexp.MustCompile(`[^A-Za-z0-9_-]+`).ReplaceAllString(name, "-")
}
