import type { CanActivate, ExecutionContext } from '@nestjs/common';

export interface SignedIn {
  headers: Record<string, string>;
  user: { id: string };
}

export class AuthGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<SignedIn>();
    request.user = { id: request.headers['x-user'] };
    return request.user.id !== undefined;
  }
}
