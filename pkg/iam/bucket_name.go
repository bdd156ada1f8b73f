package iam

import "strings"

// The shortest and the longest name of a bucket.
const (
	minBucketNameLength = 3
	maxBucketNameLength = 63
)

// CheckExistingBucketName says whether a bucket of this name can exist.
// Early servers also made buckets with capitals, underscores and colons, and today's still list them.
func CheckExistingBucketName(name string) error {
	isAlphanumeric := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' }
	isForeign := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(".-_:", r) }
	switch {
	case name == "":
		return CheckGiven("bucket name", name)
	case strings.ContainsFunc(name, isForeign):
		return Errorf(InvalidInput, "the bucket name %q may hold only lower-case letters, digits, dots and hyphens",
			name)
	case len(name) < minBucketNameLength || len(name) > maxBucketNameLength:
		return Errorf(InvalidInput, "the bucket name %q must be %d to %d characters long",
			name, minBucketNameLength, maxBucketNameLength)
	case !isAlphanumeric(rune(name[0])) || !isAlphanumeric(rune(name[len(name)-1])):
		return Errorf(InvalidInput, "the bucket name %q must begin and end with a letter or a digit", name)
	}
	return nil
}
