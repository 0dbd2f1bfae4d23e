# See docs/how-it-works.md and docs/reference.md.

variable "max_drains" {
  description = "How many nodes of one group may drain at once. 0 is no limit."
  type        = number
  default     = 0
  nullable    = false

  validation {
    condition     = can(regex("^\\d{1,4}$", tostring(var.max_drains)))
    error_message = "Give max_drains a whole number of nodes, or 0 for no limit."
  }
}

variable "max_unavailable" {
  description = "How much of a workload with no PodDisruptionBudget may be down at once, such as `25%` or `2`. `100%` turns pacing off."
  type        = string
  default     = "25%"
  nullable    = false

  validation {
    condition     = can(regex("^(([1-9]\\d?|100)%|[1-9]\\d{0,3})$", var.max_unavailable))
    error_message = "Give max_unavailable a percentage from \"1%\" to \"100%\", or a number of pods from 1."
  }
}

variable "replacement_wait" {
  description = "How long a drain waits for the node that replaces it, such as `10m`. `0` turns the wait off."
  type        = string
  default     = "10m"
  nullable    = false

  validation {
    condition = var.replacement_wait == "0" || try(
      timecmp(timeadd("2000-01-01T00:00:00Z", var.replacement_wait), "2000-01-01T00:00:00Z") >= 0 &&
      timecmp(timeadd("2000-01-01T00:00:00Z", var.replacement_wait), "2000-01-02T00:00:00Z") <= 0,
      false,
    )
    error_message = "Give replacement_wait a time of up to 24h, with its unit, like \"90s\" or \"10m\", or \"0\" for no wait."
  }
}
