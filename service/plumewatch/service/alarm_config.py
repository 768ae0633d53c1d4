"""The delays of alarms. `scan` needs these, and starts sooner without the rest of the config."""

from pydantic import Field

from plumewatch.alarms.tracking import TrackingRules
from plumewatch.service.config_parts import Section


class AlarmConfig(Section):
    on_delay_s: float = Field(default=TrackingRules.on_delay_s, ge=1, le=300, description="Gas seen before an alarm.")
    off_delay_s: float = Field(default=TrackingRules.off_delay_s, ge=1, le=3600, description="No gas before it clears.")
    fault_delay_s: float = Field(default=6, ge=1, le=300, description="Time unjudged before a fault alarm.")
    latch_s: float = Field(default=900, ge=0, le=86400, description="How long `latched` outlasts a settled leak alarm.")
    escalate_after_s: float = Field(default=300, ge=1, le=86400, description="Time unacknowledged before escalation.")
    longest_shelf_s: float = Field(default=43200, ge=1, le=604800, description="The longest shelving or suppression.")
    latching: bool = Field(default=False, description="Whether a leak alarm stays until an operator resets it.")

    def tracking(self, threshold: float) -> TrackingRules:
        return TrackingRules(threshold, self.on_delay_s, self.off_delay_s)
