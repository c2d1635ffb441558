import { expect, expectAccessible, markup, signIn, test } from "./fixtures";
import { chain, divide, nodeOf, press, steps } from "./flows";

test("a bus workflow shows its counts as they grow, and where it stopped, and goes on after a skip", async ({ page, ordo }) => {
  const id = `%#&?; ${markup.slice(0, markup.indexOf("<script"))}`;
  await page.goto("/#/workflows");
  await expect(page.getByText("No workflow has been applied")).toBeVisible();
  await ordo.apply(chain(id, steps.read, divide(), steps.write));
  await page.reload();
  await page.getByRole("link", { name: id }).click();
  await expect(nodeOf(page, "divide")).toHaveAccessibleName(/0 in, 0 out$/);

  await ordo.publish("In/a/b/c", { n: 2 });
  const faulty = await ordo.publish("In/a/b/c", { n: 0 });
  await ordo.publish("In/a/b/c", { n: 3 });
  await expect(nodeOf(page, "divide")).toHaveAccessibleName(/1 in, 1 out.*stopped here/);
  await expect(nodeOf(page, "in")).toHaveAccessibleName(/\d behind/);
  await expect(page.getByRole("alert").getByRole("link")).toHaveAttribute("href", `#/why/${faulty}`);

  await nodeOf(page, "divide").press("Enter");
  await expect(page.getByRole("complementary", { name: "Node" })).toContainText(/by zero.*6 \/ payload.n/s);
  await expectAccessible(page);
  await press(page, "Skip…");
  await press(page.getByRole("dialog"), "Skip");
  await expect(nodeOf(page, "divide")).toHaveAccessibleName(/3 in, 3 out.*1 failed, 1 dead/);
  await expect(page.getByText("It has stopped")).toBeHidden();

  // A rate shows only while messages flow.
  const nameAfterAnother = () => ordo.publish("In/a/b/c", { n: 1 }).then(() => nodeOf(page, "out").getAttribute("aria-label"));
  await expect.poll(nameAfterAnother).toMatch(/[\d.]+\/s/);
});

test("a start says where its JSON is wrong, keeps every digit, and makes one run however often it is sent", async ({ page, ordo }) => {
  await ordo.apply(chain("echo", steps.request, steps.print));
  await page.goto("/#/workflows?workflow=echo");
  await press(page, "Start…");
  const [dialog, box] = [page.getByRole("dialog"), page.getByLabel("Payload")];
  await box.fill('{\n  "a": 1,\n  b: 2\n}');
  await box.press("Control+Enter");
  await expect(dialog.getByRole("alert")).toContainText("Line 3, column 3");
  await box.fill("[1]");
  await expect(dialog.getByRole("alert")).toContainText("A payload is an object");

  // The first start is stored, but its answer is a refusal by something in between.
  await page.route(
    "**/api/workflow/start",
    async (route) => {
      await route.fetch();
      await route.fulfill({ status: 400 });
    },
    { times: 1 },
  );
  await box.fill('{"id": 9223372036854775807}');
  await press(dialog, "Start");
  await expect(dialog.getByRole("alert")).toBeVisible();
  await press(dialog, "Start");
  await expect(page.getByRole("region", { name: "Results" })).toContainText("9223372036854775807");
  expect((await ordo.call("GET", "/api/executions")).data).toHaveLength(1);
});

test("a viewer is told which role a start takes, and a missing workflow is named", async ({ page, ordo }) => {
  await ordo.apply(chain("echo", steps.request, steps.print));
  await signIn(page, await ordo.makeKey("ann", "VIEWER"), "#/workflows?workflow=echo");
  const start = page.getByRole("button", { name: "Start…" });
  await expect(start).toBeDisabled();
  await expect(start).toHaveAttribute("title", /OPERATOR/);
  await page.goto("/#/workflows?workflow=gone");
  await expect(page.getByRole("alert")).toContainText('no workflow "gone"');
});
