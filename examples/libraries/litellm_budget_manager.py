"""LiteLLM's `BudgetManager` in local mode: check the user's cost, make the call, then `update_cost`."""

import os

# Before the import, which would otherwise download a price list and read a .env file.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")

import litellm

USER = "agent"
MODEL = "one-unit-per-token"
litellm.register_model(
    {
        MODEL: {
            "litellm_provider": "openai",
            "mode": "chat",
            "input_cost_per_token": 1,
            "output_cost_per_token": 0,
        }
    }
)


class Local:
    refunds = False

    def __init__(self, store: str, cap: int) -> None:
        # It keeps user_cost.json in the current folder, which the harness treats as storage too.
        self.manager = litellm.BudgetManager(project_name="budget-harness", client_type="local")
        if not self.manager.is_valid_user(USER):
            self.manager.create_budget(total_budget=cap, user=USER)

    def reserve(self, op: str, amount: int) -> bool:
        if self.exposure() + amount > self.manager.get_total_budget(USER):
            return False
        usage = litellm.Usage(prompt_tokens=amount, completion_tokens=0, total_tokens=amount)
        self.manager.update_cost(user=USER, completion_obj=litellm.ModelResponse(model=MODEL, usage=usage))
        return True

    def exposure(self) -> float:
        return float(self.manager.get_current_cost(USER))
